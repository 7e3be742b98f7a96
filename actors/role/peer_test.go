package role

import (
	"bufio"
	"bytes"
	"errors"
	"testing"
	"time"

	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/wire"
)

// message claims a size without taking the memory.
type message struct {
	bytes []byte
	size  int
}

func (m message) Size() int { return m.size }

func (m message) Encode(w *bufio.Writer) error {
	_, err := w.Write(m.bytes)
	return err
}

// testPeer is a peer with all that is around it.
type testPeer struct {
	*peerHandle
	env    *envtest.Env
	socket envtest.Link
	role   envtest.Inbox
	busy   busyClock
}

func newTestPeer(t *testing.T, config configs.Config) *testPeer {
	member, e := envtest.NewMember(t, config)
	p := &testPeer{env: e}
	p.peerHandle = startPeer(member, &p.role, &p.busy, zab.LeaderLink, &p.socket)
	return p
}

func TestAMemberThatDoesNotReadHoldsUpNoSenderAndMissesNothing(t *testing.T) {
	const messageBytes = 3001
	p := newTestPeer(t, configs.Default())
	var want []byte
	// The socket fills up before, inside and between messages. Each round has more than the peer's buffer holds.
	for _, room := range []int{0, 1, messageBytes, 2*messageBytes + 7} {
		p.socket.Room, p.socket.BlockingWrites = room, 0
		for n := range byte(100) {
			next := message{bytes: bytes.Repeat([]byte{n}, messageBytes)}
			want = append(want, next.bytes...)
			if n%7 == 6 {
				p.send(next, true) // It does not count as brief.
			} else {
				p.peer.SendDirect(writeNow{next})
			}
		}
		if p.socket.BlockingWrites > 0 || p.socket.Room > 0 {
			t.Fatalf("the sender has made %d blocking writes, and left %d of %d bytes unused", p.socket.BlockingWrites, p.socket.Room, room)
		}
		p.socket.Room = 1 << 20 // What comes next must not pass what is buffered.
		p.env.Run()
	}
	if !bytes.Equal(p.socket.Written, want) {
		t.Errorf("the %d bytes on the link are not the %d that were sent", len(p.socket.Written), len(want))
	}
}

func TestALinkCarriesTheLongestTransactionUnderAnySetting(t *testing.T) {
	config := configs.Default()
	config.MaxFrameBytes = 300 << 20
	p := newTestPeer(t, config)
	// More than the link may have queued, so each must be counted out again.
	const count = 20
	for range count {
		p.send(message{[]byte{1}, config.MaxFieldBytes()}, false)
		p.env.Run()
	}
	if p.socket.IsClosed || len(p.socket.Written) != count {
		t.Errorf("%d messages were written, and the role was told %v", len(p.socket.Written), p.role.Messages)
	}
}

func TestAMemberThatFallsTooFarBehindLosesItsLink(t *testing.T) {
	p := newTestPeer(t, configs.Default())
	p.send(message{size: int(p.maxQueuedBytes)}, false)
	p.send(message{size: 1}, false)
	lost := envtest.Take[msg.LinkLost](&p.role)
	if !p.socket.IsClosed || len(lost) != 1 || !errors.Is(lost[0].Cause, errTooSlow) {
		t.Errorf("the link is closed: %t, and the role was told %v", p.socket.IsClosed, lost)
	}
}

func TestAPeerSendsKeepAlivesWhileItsRoleIsBusyButNotHung(t *testing.T) {
	config := configs.Default()
	config.LeaderTimeout, config.TickTime, config.SyncLimit = time.Second, time.Second, 5
	p := newTestPeer(t, config)
	p.socket.Room = 1 << 10
	keepAlive := wire.Packet{Type: wire.PacketKeepAlive, Zxid: wire.NoZxid}.Append(nil)
	expect := func(when string, after time.Duration, want int) {
		t.Helper()
		p.env.Advance(after)
		if got := bytes.Count(p.socket.Written, keepAlive); got != want {
			t.Fatalf("%s: %d keep-alives so far, want %d", when, got, want)
		}
	}
	p.send(zab.KeepAlive{}, true)
	expect("the core's own", 0, 1)
	expect("idle", time.Second, 1)
	p.busy.begin(p.env.Elapsed())
	expect("busy", time.Second, 2)
	expect("still busy", time.Second, 3)
	expect("past syncLimit", 3*time.Second, 3)
}

func TestAHeldMessageGoesAheadOfWhateverFollows(t *testing.T) {
	for name, follow := range map[string]func(*testPeer, *heldMessages) (wantEnd []byte){
		"a flush": func(_ *testPeer, held *heldMessages) []byte { held.sendAll(); return nil },
		"a long message": func(p *testPeer, _ *heldMessages) []byte {
			p.send(message{bytes: []byte("next")}, true)
			return []byte("next")
		},
	} {
		p := newTestPeer(t, configs.Default())
		p.socket.Room = 1 << 10
		p.held = message{bytes: []byte("held")}
		want := append([]byte("held"), follow(p, &heldMessages{by: []*peerHandle{p.peerHandle}})...)
		p.env.Run()
		if !bytes.Equal(p.socket.Written, want) || p.queuedBytes.Load() != 0 {
			t.Errorf("before %s the link has %q, want %q", name, p.socket.Written, want)
		}
	}
}
