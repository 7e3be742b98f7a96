package limits_test

import (
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

func TestQuietConnectionsCostLittleAndAreClosed(t *testing.T) {
	t.Parallel()
	limit{quick: 1000, full: 10_000, baseBytes: 64 * mib, bytesEach: 8 << 10, cpuEach: 3 * time.Millisecond}.try(t, func(r *trial) {
		m := r.standalone("maxSessionTimeout=10000")
		large := raw.Request{}.Text(megabyte()).Body
		var quiet []*raw.Conn
		for i := range r.size {
			if i%2 == 0 {
				quiet = append(quiet, connect(r, m))
				_, err := quiet[i].Link().Socket.Write(large[:100])
				harness.Check(r, err)
				continue
			}
			// Nothing, half a length, a length, or nearly a whole frame, in place of a handshake.
			quiet = append(quiet, dial(r, m.Address))
			_, _ = quiet[i].Link().Socket.Write(large[:[]int{0, 2, 100, len(large) - 1}[i/2%4]]) // The server need not wait for the end.
		}
		// This one ends its session, and never takes the replies that are due before that.
		gone := connect(r, m)
		gone.SendAhead(slices.Concat(
			[]raw.Request{raw.Create("/big", megabyte(), raw.Plain)},
			slices.Repeat([]raw.Request{raw.Look(raw.OpGetData, "/big")}, 30),
			[]raw.Request{raw.Bare(raw.OpCloseSession)})...)
		r.othersAreServed()
		for _, c := range quiet {
			expectClose(r, c)
		}
		harness.Eventually(r, func() error {
			if count := m.Field("srvr", "Connections:"); count != fmt.Sprint(bystanderCount+1) {
				return fmt.Errorf("%s connections are open, and not just the bystanders' and this one", count)
			}
			return nil
		})
	})
}

// expectClose reads on to the close, whatever comes before it.
func expectClose(r *trial, c *raw.Conn) {
	socket := c.Link().Socket
	harness.Check(r, socket.SetReadDeadline(time.Now().Add(harness.Patience)))
	if _, err := io.Copy(io.Discard, socket); errors.Is(err, os.ErrDeadlineExceeded) {
		r.Fatal("a connection is still open")
	}
}

func TestAllClientsReconnectAtOnce(t *testing.T) {
	t.Parallel()
	limit{quick: 1000, full: 15_000, baseBytes: 64 * mib, bytesEach: 8 << 10, cpuEach: 3 * time.Millisecond}.try(t, func(r *trial) {
		e := r.threeMembers(patiently())
		leader, followers := e.Leader(), e.Followers()
		writer, clients := connect(r, leader), make([]*raw.Conn, r.size)
		seen := writer.Call(raw.Create("/n", "", raw.Plain)).Zxid
		for i := range clients {
			clients[i] = knock(r, followers[0], forAnHour())
		}
		for _, c := range clients {
			c.RequireSession()
		}
		refuge := r.measure(followers[1])
		followers[0].Kill()
		for i, c := range clients {
			c.Close()
			clients[i] = knock(r, refuge, c.Resume())
		}
		setWatches := raw.SetWatches(raw.OpSetWatches, seen, raw.WatchLists{Data: []string{"/n"}})
		for _, c := range clients {
			c.RequireSession()
			c.Send(setWatches)
		}
		for _, c := range clients {
			c.NextReply()
		}
		writer.Call(raw.SetData("/n", "", raw.AnyVersion))
		for _, c := range clients {
			expectEvent(r, c, raw.DataChanged, "/n")
		}
	})
}
