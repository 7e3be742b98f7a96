package frontend

import (
	"bytes"
	"fmt"
	"io"
	"slices"
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

func tinySlices(l *env.Limits) {
	l.SliceBytes, l.QuantumBytes, l.SliceWatches, l.Output.ReplyBytes = 400, 100, 2, 100
}

func TestAFullConnectionGetsItsOutputLaterInOrderAndFromTheViewOfItsTurn(t *testing.T) {
	f := newTestFrontend(t, 1, func(l *env.Limits) { l.Output.UnsentBytes = 1 })
	c := f.connect()
	c.write(0)
	c.watch("/watched")
	c.SetFull(true)
	f.advanceTo(5)
	f.succeed(f.requireSubmitted(c)...)
	f.create("/watched")
	c.write(0)
	c.requireFrames()
	f.requireSubmitted() // No request is taken meanwhile.

	c.SetFull(false)
	if zxids := c.requireFrames(1, 2, eventXid); zxids[1] != 5 {
		t.Errorf("the read saw %v", zxids[1])
	}
	f.requireSubmitted(c)
}

func TestEventsAndRepliesOfOneCommitLeaveInZxidOrder(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.watchAll()
	c.write(0)
	c.write(0)
	f.requireSubmitted(c, c)
	commit := zab.Commit{Results: []zab.Result{{Conn: c.id, Zxid: 1}, {Conn: c.id, Zxid: 3}}}
	for range 4 {
		commit.Changes = append(commit.Changes, f.creations("/n")...)
	}
	f.publish(commit)
	if zxids := c.requireFrames(eventXid, 2, eventXid, eventXid, 3, eventXid); !slices.IsSorted(zxids) {
		t.Errorf("the zxids are %v", zxids)
	}
}

func TestAClientThatIsBehindWithItsEventsCanStillWrite(t *testing.T) {
	f := newTestFrontend(t, 1, nil)
	c := f.watchAll()
	c.SetFull(true)
	f.create("/a", "/b")
	c.write(0)
	f.publish(zab.Commit{Results: []zab.Result{{Conn: f.requireSubmitted(c)[0].Conn, Zxid: f.view.Zxid()}}})
	c.SetFull(false)
	c.requireFrames(eventXid, eventXid, 2)
}

func TestOthersAreServedBetweenTheSlicesOfAHugeCommit(t *testing.T) {
	const count = 1000
	f := newTestFrontend(t, 1, tinySlices)
	watcher, bystander := f.watchAll(), f.connect()
	changes := f.creations(slices.Repeat([]string{"/n"}, count)...)
	f.commits.Publish([]zab.Commit{{View: f.view, Changes: changes}}, f.role)

	// Neither of these runs the actors beyond its own turn.
	watcher.askInOneTurn(wire.OpPing, nil)
	bystander.askInOneTurn(wire.OpPing, nil)
	bystander.requireFrames(wire.XidPing)
	if !f.loops[0].registry.isBehind() {
		t.Fatal("the commit was fired in one go")
	}
	f.env.Run()
	watcher.requireFrames(append(slices.Repeat([]wire.Xid{eventXid}, count), wire.XidPing)...)
}

func TestWatchersTakeTurns(t *testing.T) {
	f := newTestFrontend(t, 1, func(l *env.Limits) { l.SliceBytes, l.QuantumBytes = 400, 100 })
	first, second := f.watchAll(), f.watchAll()
	changes := f.creations(slices.Repeat([]string{"/n"}, 1000)...)
	f.commits.Publish([]zab.Commit{{View: f.view, Changes: changes}}, f.role)
	f.env.Loops[0].Turn(func() {})
	for _, c := range []*testClient{first, second} {
		if sent := len(c.Output()); sent == 0 || sent > 400 {
			t.Errorf("one turn has sent a watcher %d bytes", sent)
		}
	}
}

func TestALongReplyIsSlicedAndNoEventGetsIntoIt(t *testing.T) {
	f := newTestFrontend(t, 1, tinySlices)
	f.addNodes(1000, nil)
	c := f.watchAll()
	body := wire.AppendBool(wire.AppendString(nil, "/"), false)
	want, _ := query.Answer(nil, f.view, &query.Caller{}, 2, wire.OpGetChildren2, body)
	c.askInOneTurn(wire.OpGetChildren2, body)
	if len(c.Output()) > 0 {
		t.Fatalf("its first turn has given %d bytes", len(c.Output()))
	}
	f.create("/later")
	if !bytes.HasPrefix(c.Output(), want) {
		t.Error("the reply is not whole")
	}
	c.requireFrames(2, eventXid)
}

func TestLongRepliesAreMeasuredInOrderOfArrival(t *testing.T) {
	f := newTestFrontend(t, 1, tinySlices)
	f.addNodes(1000, nil)
	var clients []*testClient
	for range 3 * maxMeasuring {
		clients = append(clients, f.connect())
	}
	for _, c := range clients {
		c.askInOneTurn(wire.OpGetChildren, wire.AppendBool(wire.AppendString(nil, "/"), false))
	}
	clients[0].HangUp(io.EOF)
	clients[len(clients)-2].HangUp(io.EOF)
	for len(clients[1].Output()) == 0 {
		f.env.Loops[0].Turn(func() { f.loops[0].Handle(nextSlice{}) })
	}
	last := clients[len(clients)-1]
	if f.loops[0].clients.byConn[last.id].slot != awaitsSlot {
		t.Error("the last does not wait when the first is answered")
	}
	f.env.Run()
	last.requireFrames(1)
	if used := f.loops[0].measuring.used; used != 0 {
		t.Errorf("%d slots stay in use", used)
	}
}

// addNodes commits a view in which the root has so many children, each with that data.
func (f *testFrontend) addNodes(count int, data []byte) {
	draft := f.view.Edit()
	for i := range count {
		f.prepare(draft, wire.OpCreate, wire.AppendInt(append(nodeAndData(i, data), wire.OpenACLs...), wire.Persistent))
	}
	f.view = draft.Freeze()
	f.publish(zab.Commit{})
}

func nodeAndData(i int, data []byte) []byte {
	return wire.AppendBuffer(wire.AppendString(nil, fmt.Sprint("/node-", i)), data)
}

func (f *testFrontend) prepare(draft *tree.Draft, op wire.Op, body []byte) {
	var outcome tree.Outcome
	request := tree.Request{TxnHeader: wire.TxnHeader{Zxid: draft.Zxid() + 1}, Op: op, Body: body}
	draft.Prepare(nil, &request, &f.member.Zab.Rules, &outcome)
	if outcome.Code != wire.OK {
		f.t.Fatalf("a write has failed with %d", outcome.Code)
	}
}
