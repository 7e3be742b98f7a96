package sim

import (
	"path"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

// chooseUnsoundDisks leaves a quorum of members whose disks stay sound. Without one, every copy of a write could be
// destroyed. With reconfigs it chooses one member, and isExpendable decides at each fault.
func (w *world) chooseUnsoundDisks() {
	if w.reconfigEnabled {
		pick(&w.agenda, w.members...).mayLoseData = true
		return
	}
	for _, i := range w.random.Perm(w.servers) {
		w.members[i].mayLoseData = w.firstMembers.IsQuorum(func(id wire.ServerID) bool { return id != w.members[i].id && !w.member(id).mayLoseData })
	}
}

// isExpendable reports whether a fault may cost the member its history now.
func (m *member) isExpendable() bool {
	others := slices.DeleteFunc(slices.Clone(m.members), func(other *member) bool { return other == m })
	return m.mayLoseData && !m.isForeign && m.isQuorum(others) && m.known.CanHeal(m.id)
}

// damageDisk stops the member and spoils or removes a file. The end of the log is left to damageLastFrame.
func (p *process) damageDisk(until time.Duration) bool {
	const folder, preambleBytes = dataFolder, 20
	if !p.isExpendable() {
		return false
	}
	p.crash(true, until-p.now)
	names, err := p.disk.List(folder)
	must(err)
	isSegment := func(name string) bool { return strings.HasPrefix(name, "log.0") }
	var lastSegment string
	names = slices.DeleteFunc(names, func(name string) bool {
		if isSegment(name) {
			lastSegment = name
		}
		return !isSegment(name) && (!strings.HasPrefix(name, "snapshot.") || strings.Count(name, ".") != 2)
	})
	if len(names) == 0 {
		return false
	}
	p.checker.Damaged(p.id)
	name := pick(&p.agenda, pick(&p.agenda, names...), names[len(names)-1], lastSegment)
	if name == "" {
		return false
	}
	if name != lastSegment && isSegment(name) && p.oneIn(3) {
		must(p.disk.Remove(path.Join(folder, name)))
		must(p.disk.SyncDir(folder))
		return true
	}
	file, err := p.disk.Open(path.Join(folder, name))
	must(err)
	size, err := file.Size()
	must(err)
	if name == lastSegment {
		size = preambleBytes
	}
	b, offset := make([]byte, 1), p.random.Int64N(size)
	_, err = file.ReadAt(b, offset)
	must(err)
	b[0] ^= byte(1 + p.random.IntN(255))
	_, err = file.WriteAt(b, offset)
	must(err)
	must(file.Sync())
	must(file.Close())
	return true
}
