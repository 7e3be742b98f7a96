package sim

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/wal"
)

// rot is damage that has struck under a running process, which has yet to deal with it. It may strike any member,
// also a standalone server, and the checker is not told: after the repair a restart must find all that was synced.
type rot struct {
	undo []func()
	// passes is how many the store must have completed for one to have begun after the damage.
	passes int64
}

// rotDisks strikes one member, or all at once.
func (p *process) rotDisks(time.Duration) bool {
	struck := p.rotFiles()
	if p.oneIn(2) {
		for _, m := range p.members {
			if m.process != nil && m.process.rotFiles() {
				struck = true
			}
		}
	}
	return struck
}

// rotFiles flips a bit in some of the files, or in all of them.
func (p *process) rotFiles() bool {
	if p.verifyInterval == 0 || p.rot != nil || p.store == nil {
		return false
	}
	// The process's own operations are counted for the faults that are armed, so this looks at the disk from outside.
	names := slices.DeleteFunc(p.disk.Names(dataFolder), func(name string) bool {
		return !strings.HasPrefix(name, "log.0") && !strings.HasPrefix(name, "snapshot.") && name != "identity" && name != wal.EndName
	})
	r, share := &rot{passes: p.store.Integrity().Passes + 2}, pick(&p.agenda, 1, 2, 4)
	for _, name := range names {
		if !p.oneIn(share) {
			continue
		}
		// A segment's frames lie at its start.
		offset := p.random.Int64N(pick[int64](&p.agenda, 200, 600, 1<<20))
		if undo := p.disk.Rot(path.Join(dataFolder, name), offset); undo != nil {
			p.say("%d has a flipped bit in %s", p.id, name)
			r.undo = append(r.undo, undo)
		}
	}
	if len(r.undo) == 0 {
		return false
	}
	p.rot, p.hasRotted = r, true
	p.awaitRepair()
	return true
}

// awaitRepair cuts the power as soon as the store claims that all is well, since only a restart reads the files.
func (p *process) awaitRepair() {
	p.later(p.verifyInterval/4, func() {
		found := p.store.Integrity()
		if found.Passes < p.rot.passes || found.Unrepaired > 0 {
			p.awaitRepair()
			return
		}
		p.rot = nil
		p.events["damaged files repaired"] += int(found.Repaired)
		if p.now < p.calmAt {
			p.crash(true, p.upTo(min(p.tick, p.calmAt-p.now)))
		}
	})
}

// endRot comes before a crash. Damage that the process had no time to deal with is taken back, or it could destroy
// every copy of a write. What a repair has done so far stays, and must have done no harm.
func (p *process) endRot() {
	p.requireNoFalseAlarm()
	if p.rot == nil {
		return
	}
	for _, undo := range p.rot.undo {
		undo()
	}
}

func (p *process) requireNoFalseAlarm() {
	mayBeDamaged := p.hasRotted || p.mayLoseData || p.disk.Failed()
	if p.store != nil && p.store.Integrity().Damaged > 0 && !mayBeDamaged {
		checker.Fail(checker.Recovery, "member %d reports damage on a sound disk", p.id)
	}
}
