package limits_test

import (
	"math"
	"sync/atomic"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// untilStopped is the count of writes for a writer that the trial stops.
const untilStopped = math.MaxInt

// writer repeats a setData in the background, with a fixed number in flight.
type writer struct {
	r        *trial
	answered atomic.Int64
	stopping atomic.Bool
	// zxids and err may be read once done is closed.
	done  chan struct{}
	zxids []raw.Zxid
	err   error
}

func (r *trial) startWriter(c *raw.Conn, request raw.Request, inFlight, count int) *writer {
	w := &writer{r: r, done: make(chan struct{})}
	go func() {
		defer close(w.done)
		w.err = w.run(c.Link(), request, inFlight, count)
	}()
	return w
}

func (w *writer) run(link *raw.Link, request raw.Request, inFlight, count int) error {
	for sent := 0; ; {
		for ; sent < count && sent-len(w.zxids) < inFlight && !w.stopping.Load(); sent++ {
			if err := link.Send(request); err != nil {
				return err
			}
		}
		if sent == len(w.zxids) {
			return nil
		}
		reply, err := link.NextReply()
		if err != nil {
			return err
		}
		w.zxids = append(w.zxids, reply.Stat.Mzxid)
		w.answered.Add(1)
	}
}

// wait returns the zxids of all writes. It fails a writer that is slowed so much that it is as good as stopped.
func (w *writer) wait() []raw.Zxid {
	w.r.Helper()
	deadline := time.After(byMode(harness.Patience, 3*harness.Patience))
	for {
		select {
		case <-w.done:
			harness.Check(w.r, w.err)
			return w.zxids
		case <-deadline:
			w.r.Fatalf("the writer is not done, after %d writes", w.answered.Load())
		case <-time.After(50 * time.Millisecond):
			harness.Check(w.r, w.r.gaveUp())
		}
	}
}

// stop is wait for the writes that are in flight.
func (w *writer) stop() []raw.Zxid {
	w.r.Helper()
	w.stopping.Store(true)
	return w.wait()
}
