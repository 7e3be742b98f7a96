package frontend

import (
	"sync/atomic"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/monitor/report"
)

// memoryAccount is one loop's view of the member's budget for clients. The more of that is used, the less the loops give out:
//
//   - Up to a quarter, memory is ample. Long replies are encoded ahead of their readers.
//   - Beyond a half, it is short. Output comes in small pieces (output.go), and no input is read ahead (intake.go).
//   - Beyond the budget, the heaviest connections are closed (shedding.go).
//
// Requests never take more than a quarter while they are received (intake.go), and a quarter until they are answered (admission.go).
// Keeper's long multiReads have another eighth while they are received.
type memoryAccount struct {
	limits *env.Limits
	// memberBytes is the sum of what all loops have published.
	memberBytes    *atomic.Int64
	publishedBytes int
	// usedBytes is memberBytes as of this turn, and output the limits that follow from it.
	usedBytes int
	output    env.OutputLimits

	backlogBytes int
}

func (m *memoryAccount) isAmple() bool { return m.usedBytes < m.limits.MemoryBytes/4 }

func (m *memoryAccount) isShort() bool { return m.usedBytes > m.limits.MemoryBytes/2 }

func (m *memoryAccount) refresh() {
	m.usedBytes = int(m.memberBytes.Load())
	m.output = m.limits.Output
	if m.isShort() {
		m.output = m.limits.ShortOutput
	}
}

// publish leaves out small changes, so that an ordinary turn writes nothing that other cores read.
func (m *memoryAccount) publish(loopBytes int) {
	const steps = 512
	if change := loopBytes - m.publishedBytes; max(change, -change) > m.limits.MemoryBytes/steps {
		m.memberBytes.Add(int64(change))
		m.publishedBytes = loopBytes
		m.refresh()
	}
}

func (l *loop) memoryUses() [report.MemoryUses]int64 {
	return [...]int64{
		report.UnansweredRequests: int64(l.admission.totalBytes()),
		report.SocketBuffers:      int64(l.self.BufferedBytes()),
		report.HeldReplies:        int64(l.memory.backlogBytes),
		report.UnreadEvents:       int64(l.registry.watches.UnreadBytes()),
		report.OldViews:           int64(l.pins.keptBytes()),
	}
}

func (l *loop) publishMemory() {
	var sum int64
	for _, bytes := range l.memoryUses() {
		sum += bytes
	}
	l.memory.publish(int(sum))
}

// chargeForShared returns what a slicer is to spend on output that only the kernel copies, which takes a loop little time. But
// what a socket does not take is copied after all, so the discount needs a budget in which a turn's output cannot matter.
func (m *memoryAccount) chargeForShared(bytes int) int {
	const discount, leastBudgetSlices = 4, 64
	if !m.isAmple() || m.limits.MemoryBytes < leastBudgetSlices*m.limits.SliceBytes {
		return bytes
	}
	return bytes / discount
}
