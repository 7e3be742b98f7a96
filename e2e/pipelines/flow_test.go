package pipelines_test

import (
	"errors"
	"io"
	"net"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/harness"
	"github.com/troupe/troupe/internal/wire"
)

func TestAClientThatReadsLateGetsEveryReplyAsOfItsTurn(t *testing.T) {
	m := harness.Start(t, longSessions(), harness.Troupe).Members[0]
	slow, other := connect(t, m), connect(t, m)
	slow.call(create("/big", make([]byte, 1_000_000)))
	slow.call(create("/counter", nil))
	const rounds = 200
	for range rounds {
		slow.queue(set("/counter", nil))
		slow.queue(get("/big", false))
		slow.queue(get("/counter", true))
	}
	slow.flush()
	// The writes go through although nothing is read, and others are served meanwhile.
	harness.Eventually(t, func() error {
		if other.call(get("/counter", false)).version() < 50 {
			return errors.New("the writes are held up")
		}
		return nil
	})
	for round, xid := 1, wire.Xid(3); round <= rounds; round, xid = round+1, xid+3 {
		if round > 1 {
			slow.expect(wire.XidEvent)
		}
		slow.expect(xid)
		if big, counter := slow.expect(xid+1), slow.expect(xid+2); len(big.Buffer()) != 1_000_000 || counter.version() != round {
			t.Fatalf("round %d shows version %d", round, counter.version())
		}
	}
	slow.call(get("/counter", false))
}

func TestAHeavyWriterIsSlowedAndNotDropped(t *testing.T) {
	c := connect(t, harness.Start(t, longSessions(), harness.Troupe).Members[0])
	c.call(create("/n", nil))
	const writes = 200_000
	for range writes {
		c.queue(set("/n", make([]byte, 100)))
	}
	c.flush()
	for i := 1; i <= writes; i++ {
		if version := c.expect(wire.Xid(i + 1)).version(); version != i {
			t.Fatalf("write %d made version %d", i, version)
		}
	}
}

func TestAClientThatIgnoresItsEventsLosesItsConnectionButNotItsSession(t *testing.T) {
	m := harness.Start(t, longSessions(), harness.Troupe).Members[0]
	deaf, writer, path := connect(t, m), connect(t, m), "/"+strings.Repeat("p", 500_000)
	writer.call(create(path, nil))
	deaf.call(wire.AppendInt(on(wire.OpAddWatch, "/"), 1))
	for range 120 {
		writer.call(set(path, nil))
	}
	m.Process.WaitLog("does not read its events")
	if _, err := io.Copy(io.Discard, deaf.in); errors.Is(err, os.ErrDeadlineExceeded) {
		t.Fatal("the connection is still open")
	}
	deaf.resume(m).call(get("/", false))
}

func TestAWordIsAnsweredAfterAHalfClose(t *testing.T) {
	m := harness.Start(t, harness.Options{}, harness.Troupe).Members[0]
	socket, err := net.Dial("tcp", m.Address)
	harness.Check(t, err)
	defer socket.Close()
	_, err = io.WriteString(socket, "ruok\n")
	harness.Check(t, errors.Join(err, socket.(*net.TCPConn).CloseWrite()))
	if answer, err := io.ReadAll(socket); string(answer) != "imok" {
		t.Errorf("got %q, %v", answer, err)
	}
}

func TestManyLargeWritesAtOnceCostNoLink(t *testing.T) {
	e := harness.Start(t, harness.Options{Config: []string{"maxSessionTimeout=120000", "maxClientCnxns=0", "syncLimit=100"}},
		harness.Troupe, harness.Troupe, harness.Troupe)
	leader, clients := e.Leader(), make([]*client, 300)
	for i := range clients {
		clients[i] = connect(t, leader)
	}
	connect(t, leader).call(create("/n", nil))
	// The followers are stopped, so without a bound on admission their links would overflow.
	followers, large := e.Followers(), set("/n", make([]byte, 1_000_000))
	for _, m := range followers {
		m.Process.Signal(syscall.SIGSTOP)
	}
	for _, c := range clients {
		c.queue(large)
		c.flush()
	}
	time.Sleep(time.Second)
	for _, m := range followers {
		m.Process.Signal(syscall.SIGCONT)
	}
	for _, c := range clients {
		c.expect(1)
	}
}

func TestClosingASessionLosesNoReply(t *testing.T) {
	c := connect(t, harness.Start(t, longSessions(), harness.Troupe).Members[0])
	c.call(create("/big", make([]byte, 1_000_000)))
	first := c.queue(set("/", nil))
	for range 30 {
		c.queue(get("/big", false))
	}
	last := c.queue(wire.AppendInt(nil, wire.OpCloseSession))
	c.flush()
	for xid := first; xid <= last; xid++ {
		c.expect(xid)
	}
	if _, err := c.frame(); !errors.Is(err, io.EOF) {
		t.Errorf("after the last reply: %v", err)
	}
}
