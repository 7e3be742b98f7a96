package frontend

import (
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// uploaders returns clients that have each begun a request of which two fit in smallBudget's intake, and the rest of that.
func uploaders(f *testFrontend, count int) (clients []*testClient, rest []byte) {
	frame := wire.AppendBuffer(nil, append(wire.AppendInt(wire.AppendInt(nil, 1), wire.OpPing), make([]byte, 12_000)...))
	for i := range count {
		clients = append(clients, f.connect())
		clients[i].Arrive(frame[:500])
	}
	return clients, frame[500:]
}

func requireReading(t *testing.T, clients []*testClient, want int) {
	t.Helper()
	if got := slices.IndexFunc(clients, func(c *testClient) bool { return c.IsPaused }); got != want {
		t.Fatalf("the first %d are being read, want %d", got, want)
	}
}

func TestLargeRequestsAreReadInOrderAsThereIsRoom(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	clients, rest := uploaders(f, 10)
	requireReading(t, clients, 2)
	clients[0].Arrive(rest)
	clients[0].requireFrames(wire.XidPing)
	requireReading(t, clients, 3)

	for i := range 12 {
		clients[1].Arrive(rest[i*300 : (i+1)*300])
		clients[2].Arrive(rest[i*300 : (i+1)*300])
		f.tick(1)
	}
	requireReading(t, clients, 3) // Those two are slow, but they send.
	f.tick(3)
	requireReading(t, clients, 5)
}

func TestAClientThatDiesInLineIsRenewedOnlyWhileItWaits(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	clients, rest := uploaders(f, 3)
	f.tick(1)
	if !f.renews() {
		t.Error("it is not renewed while it waits")
	}
	clients[0].Arrive(rest)
	f.tick(1)
	if f.renews() {
		t.Error("it is still renewed when it is being read")
	}
}

func TestAWholeRequestKeepsItsReservationOnlyWhileItsClientReads(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	clients, rest := uploaders(f, 20)
	for _, c := range clients[:2] {
		c.SetFull(true)
		c.Arrive(rest)
	}
	for tick := range 40 {
		clients[0].Progress()
		f.tick(1)
		if tick == 10 {
			requireReading(t, clients, 5) // The second has made way, and then two that send nothing.
			if f.loops[0].clients.byConn[clients[0].id].upload.state != reserved {
				t.Error("the client that reads has lost its reservation")
			}
		}
	}
	if f.loops[0].clients.byConn[clients[0].id].upload.state != revoked {
		t.Error("reading lets a client keep its reservation for ever")
	}
}

func TestAClientInLineIsRenewedForNoLongerThanItsTimeout(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	clients, _ := uploaders(f, 3)
	inLine := f.loops[0].clients.byConn[clients[2].id]
	inLine.upload.since -= inLine.lease.Timeout.Duration()
	f.loops[0].intake.period = time.Hour // The line stands still.
	f.tick(1)
	f.renews()
	if f.renews() || clients[2].IsPaused {
		t.Errorf("it is renewed, or is still not read: %t", clients[2].IsPaused)
	}
}

func TestOnlyARequestWithoutAReservationIsShed(t *testing.T) {
	f := newTestFrontend(t, 1, smallBudget)
	huge := wire.AppendBuffer(nil, make([]byte, 300_000))
	c := f.connect()
	c.Arrive(huge[:200_000])
	f.tick(20)
	requireOpen(t, c)

	others, _ := uploaders(f, 1)
	f.tick(6)
	if !errors.Is(c.Cause, errUnfinishedRequest) || others[0].IsPaused {
		t.Errorf("a stuck request is closed by: %v, and the next waits: %t", c.Cause, others[0].IsPaused)
	}
}
