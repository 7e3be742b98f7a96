package limits_test

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// dataReply returns the body of the reply to a getData of the node as it is now.
func dataReply(c *raw.Conn, path string) []byte {
	reply := c.Call(raw.Look(raw.OpGetData, path))
	s := reply.Stat
	stat := raw.Request{}.Long(int64(s.Czxid)).Long(int64(s.Mzxid)).Long(s.CtimeMillis).Long(s.MtimeMillis).
		Int(s.Version).Int(s.Cversion).Int(s.Aversion).Long(int64(s.Owner)).Int(s.DataLength).Int(s.NumChildren).Long(int64(s.Pzxid))
	return append(raw.Request{}.Text(reply.Text).Body, stat.Body...)
}

// awaitOutput waits until the server has begun to answer, and reads nothing.
func awaitOutput(r *trial, c *raw.Conn) {
	socket := c.Link().Socket
	harness.Check(r, socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	fd, err := socket.(syscall.Conn).SyscallConn()
	harness.Check(r, err)
	harness.Check(r, fd.Read(func(fd uintptr) bool {
		_, _, err := unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
		return !errors.Is(err, unix.EAGAIN)
	}))
}

// The size is the megabytes of each reply.
func TestUnreadMultiReadsShareOneBudget(t *testing.T) {
	t.Parallel()
	const clients, nodes = 15, 3
	limit{quick: 10, full: 60, baseBytes: byMode(128*mib, budgetRoom()), cpuEach: 300 * time.Millisecond}.try(t, func(r *trial) {
		m := r.measure(r.oneMember(asShipped(budgetConfig()...)))
		c, path := connect(r, m), func(i int) string { return fmt.Sprint("/big", i%nodes) }
		c.CallEach(nodes, func(i int) raw.Request { return raw.Create(path(i), megabyte()[i:], raw.Plain) })
		var parts []raw.Request
		var want []byte
		for i := range r.size {
			parts = append(parts, raw.Look(raw.OpGetData, path(i)))
			want = append(want, raw.Request{}.Int(int32(raw.OpGetData)).Bool(false).Int(int32(raw.OK)).Body...)
			want = append(want, dataReply(c, path(i))...)
		}
		want = append(want, raw.Request{}.Int(-1).Bool(true).Int(-1).Body...)

		requireKept, conns := r.sampleBudget(clients), connectMany(r, m, narrow, clients, usualSession)
		for _, reader := range conns {
			reader.Send(raw.Multi(raw.OpMultiRead, parts...))
		}
		readers := r.gather(conns, want, notAtAll)
		for _, reader := range conns {
			awaitOutput(r, reader)
		}
		// The rest of each reply must still show the tree as it was.
		c.CallEach(nodes, func(i int) raw.Request { return touch(path(i)) })
		for range byMode(3, 30) {
			r.othersAreServed()
		}
		readers.readAt(fullSpeed)
		readers.expectAll(1)
		r.readsWerePrompt("the multiReads")
		requireKept()
	})
}

// The size is the megabytes of the tree. Each reader stops reading at another version of it.
func TestOldViewsCountAgainstTheBudget(t *testing.T) {
	t.Parallel()
	const clients, nodeBytes = 8, 100_000
	limit{quick: 6, full: 50, baseBytes: budgetRoom(), bytesEach: 2 * mib, cpuEach: 500 * time.Millisecond}.try(t, func(r *trial) {
		m, nodes := r.measure(r.oneMember(asShipped(budgetConfig()...))), r.size*1_000_000/nodeBytes
		c := connect(r, m)
		data := func(version int) string { return strings.Repeat(fmt.Sprint(version), nodeBytes) }
		c.Call(raw.Create("/p", "", raw.Plain))
		c.CallEach(nodes, func(i int) raw.Request { return raw.Create(child(i), data(0), raw.Plain) })
		// Reads behind a write are due when it commits, so they keep the view of that moment.
		requests := []raw.Request{touch("/p")}
		for i := range nodes {
			requests = append(requests, raw.Look(raw.OpGetData, child(i)))
		}
		readers := connectMany(r, m, narrow, clients, time.Hour)
		for version, reader := range readers {
			reader.Send(requests...)
			reader.NextReply()
			next := data(version + 1)
			c.CallEach(nodes, func(i int) raw.Request { return raw.SetData(child(i), next, raw.AnyVersion) })
		}
		r.readsWerePrompt("the rewrites")
		// The last rewrite is measured a few ticks later.
		fit := min(clients, budgetBytes()/(nodes*nodeBytes))
		harness.Eventually(r, func() error {
			if shed := int(m.Metric(shedMetric)); shed < clients-fit {
				return fmt.Errorf("%d readers are shed, and the budget has room for %d of %d", shed, fit, clients)
			}
			return nil
		})

		kept := 0
		for version, reader := range readers {
			if readsToTheEnd(r, reader, nodes, data(version)) {
				kept++
			} else {
				resume(r, m, reader)
			}
		}
		r.Logf("%d of %d readers kept their connections", kept, clients)
		if kept > fit || kept < fit/2 || fit == clients && kept < clients {
			r.Errorf("%d readers kept their old trees, and the budget has room for %d", kept, fit)
		}
		if kept < clients {
			m.Process.WaitLog(budgetUsedUp)
		}
	})
}

// readsToTheEnd requires the data in each reply that comes, and reports whether all came before a reset.
func readsToTheEnd(r *trial, c *raw.Conn, replies int, data string) bool {
	for i := range replies {
		reply, err := c.Link().NextReply()
		if errors.Is(err, syscall.ECONNRESET) {
			return false
		}
		harness.Check(r, err)
		if reply.Text != data {
			r.Fatalf("reply %d has the data %.10q, want %.10q", i, reply.Text, data)
		}
	}
	return true
}

func TestACrowdOfLargeWritesIsServed(t *testing.T) {
	t.Parallel()
	limit{quick: 100, full: 1000, baseBytes: budgetRoom(), cpuEach: 50 * time.Millisecond}.try(t, func(r *trial) {
		m := r.measure(r.oneMember(asShipped(budgetConfig()...)))
		c := connect(r, m)
		c.Call(raw.Create("/big", "", raw.Plain))
		write := framed(1, raw.SetData("/big", megabyte(), raw.AnyVersion))
		requireKept, failures := r.sampleBudget(r.size), make([]error, r.size)
		var writing sync.WaitGroup
		for i, client := range connectMany(r, m, narrow, r.size, usualSession) {
			writing.Go(func() { failures[i] = setDataFramed(client, write) })
		}
		writing.Wait()
		for _, err := range failures {
			harness.Check(r, err)
		}
		if version := c.Call(raw.Look(raw.OpExists, "/big")).Stat.Version; int(version) != r.size {
			r.Errorf("%d writes made version %d", r.size, version)
		}
		r.readsWerePrompt("the writes")
		requireKept()
	})
}

// setDataFramed sends the frame of a setData, and waits for a reply that is long enough to have a stat.
func setDataFramed(c *raw.Conn, frame []byte) error {
	const statBytes = 68
	socket := c.Link().Socket
	if err := socket.SetDeadline(time.Now().Add(harness.Patience)); err != nil {
		return err
	}
	if _, err := socket.Write(frame); err != nil {
		return err
	}
	_, err := io.ReadFull(socket, make([]byte, headerBytes+statBytes))
	return err
}

func TestACrowdOfSlowReadersIsServed(t *testing.T) {
	t.Parallel()
	limit{quick: 150, full: 1000, baseBytes: byMode(128*mib, budgetRoom()), cpuEach: 50 * time.Millisecond}.try(t, func(r *trial) {
		m := r.measure(r.oneMember(asShipped(budgetConfig()...)))
		c := connect(r, m)
		c.Call(raw.Create("/big", megabyte(), raw.Plain))
		requireKept, conns := r.sampleBudget(r.size), connectMany(r, m, narrow, r.size, usualSession)
		for _, reader := range conns {
			reader.Send(raw.Look(raw.OpGetData, "/big"))
		}
		r.gather(conns, dataReply(c, "/big"), byMode[pace](1_000_000, 100_000)).expectAll(1)
		r.readsWerePrompt("the reads")
		requireKept()
	})
}
