package frontend

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/ring"
)

// slicer keeps any one kind of work from holding a loop. It measures work in bytes of output, so that a simulated
// run can be repeated.
//
// The loop has a credit, which only a nextSlice refills. That message comes by the loop's own poller, so every socket
// that is ready has had its turn before it. Once the credit is spent, a socket's turn may still use one quantum, or
// encode one reply of a few. Whoever has more to do waits in the queue, and the queue takes turns, a quantum each,
// for as long as there is credit.
type slicer struct {
	sliceBytes, quantumBytes int
	credit                   int
	// allowance is what the work under way may still use.
	allowance int
	waiting   ring.Queue[env.Address]
	// isRefillDue says that a nextSlice is on its way.
	isRefillDue bool
}

type (
	// nextSlice is what a loop sends itself.
	nextSlice struct{}
	// proceed gives a turn to one who has waited for it.
	proceed struct{}
)

func newSlicer(limits *env.Limits) slicer {
	return slicer{sliceBytes: limits.SliceBytes, quantumBytes: limits.QuantumBytes, credit: limits.SliceBytes}
}

func (s *slicer) beginTurn() { s.allowance = max(min(s.credit, s.sliceBytes), s.quantumBytes) }

func (s *slicer) hasAllowance() bool { return s.allowance > 0 }

func (s *slicer) spend(bytes int) {
	s.allowance -= bytes
	s.credit -= bytes
}

// schedule has a session proceed in its turn.
func (s *slicer) schedule(c *client) {
	if !c.isScheduled {
		c.isScheduled = true
		s.waiting.Push(c.session)
	}
}

// refill gives a slice. If busy sockets have overdrawn the credit, it gives that much more, up to a few slices. Otherwise the
// queue would get next to nothing of a busy loop.
func (s *slicer) refill() {
	const mostExtraSlices = 3
	s.isRefillDue = false
	s.credit = s.sliceBytes + min(max(0, -s.credit), mostExtraSlices*s.sliceBytes)
}

func (s *slicer) serveWaiting() {
	const visitsPerQuantum = 8 // A visit costs a system call, however little it has to send.
	for s.waiting.Len() > 0 && s.credit > 0 {
		s.allowance = s.quantumBytes
		s.waiting.Pop().Send(proceed{})
		s.spend(max(1, s.quantumBytes/visitsPerQuantum))
	}
	s.beginTurn()
}

// askForRefill does so early, so that light work rarely finds the credit spent.
func (s *slicer) askForRefill(loop env.Address, hasOtherWork bool) {
	if !s.isRefillDue && (hasOtherWork || s.waiting.Len() > 0 || s.credit <= s.sliceBytes/2) {
		s.isRefillDue = true
		loop.Send(nextSlice{})
	}
}
