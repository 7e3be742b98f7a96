package sim

import (
	"errors"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/sim/checker"
	"github.com/troupe/troupe/internal/storage/store"
	"github.com/troupe/troupe/internal/storage/vfs/simdisk"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/wal"
)

// This file has the faults that leave a member with less history than it had, or with another.

// othersHaveServed reports whether every sound member would tell an empty one of the history.
// Members that have none and are a quorum cannot be told from a first start.
func (m *member) othersHaveServed() bool {
	return !slices.ContainsFunc(m.members, func(other *member) bool { return !other.mayLoseData && !other.isBound })
}

func (p *process) replaceDisk(until time.Duration) bool {
	if !p.isExpendable() || !p.othersHaveServed() {
		return false
	}
	p.crash(true, until-p.now)
	p.checker.Damaged(p.id)
	p.disk = simdisk.New(p.random.Uint64())
	return true
}

// lastFrame finds where the last frame with a record begins.
type lastFrame struct{ offset int64 }

func (*lastFrame) Header(wal.Position) {}

func (f *lastFrame) Batch(offset int64, _ wire.Batch, _ wire.Zxid) error {
	f.offset = offset
	return nil
}

func (f *lastFrame) Epochs(offset int64, _ wire.Epochs) { f.offset = offset }

func (f *lastFrame) Truncation(offset int64, _ wire.Zxid) { f.offset = offset }

// damageLastFrame flips a bit in it. Once the end file covers it, the frame may also read as zeros, or its segment be gone.
func (p *process) damageLastFrame(until time.Duration) bool {
	if !p.isExpendable() {
		return false
	}
	p.crash(p.oneIn(2), until-p.now)
	names, err := p.disk.List(dataFolder)
	must(err)
	names = slices.DeleteFunc(names, func(name string) bool { return !strings.HasPrefix(name, "log.0") })
	segment := path.Join(dataFolder, names[len(names)-1])
	file, err := p.disk.Open(segment)
	must(err)
	defer file.Close()
	var last lastFrame
	end, _, err := wal.Inspect(file, &last)
	if err != nil || last.offset == 0 {
		return false
	}
	recorded, _ := wal.Dir{FS: p.disk, Path: dataFolder}.RecordedEnd()
	isCovered := int(recorded.Sequence) == sequenceOf(segment) && recorded.Offset > last.offset
	p.checker.Damaged(p.id)
	switch {
	case isCovered && p.oneIn(4):
		must(errors.Join(p.disk.Remove(segment), p.disk.SyncDir(dataFolder)))
		return true
	case isCovered && p.oneIn(2):
		_, err = file.WriteAt(make([]byte, end-last.offset), last.offset)
	default:
		b, offset := make([]byte, 1), last.offset+p.random.Int64N(end-last.offset)
		_, err = file.ReadAt(b, offset)
		must(err)
		b[0] ^= 1 << p.random.IntN(8)
		_, err = file.WriteAt(b, offset)
	}
	must(errors.Join(err, file.Sync()))
	return true
}

func sequenceOf(segment string) int {
	n, err := strconv.Atoi(strings.TrimPrefix(path.Base(segment), "log."))
	must(err)
	return n
}

// mountForeignDisk gives the member the files of a server that has run alone, until its operator gives those up.
func (p *process) mountForeignDisk(until time.Duration) bool {
	// With a second member that has lost its files, this would be a standalone server that is growing.
	anotherMayLoseData := slices.ContainsFunc(p.members, func(m *member) bool { return m.mayLoseData && m != p.member })
	if !p.isExpendable() || anotherMayLoseData || p.upgrades || !p.othersHaveServed() {
		return false
	}
	m := p.member
	p.crash(true, p.upTo(p.tick))
	m.checker.Damaged(m.id)
	m.disk, m.isForeign = simdisk.New(m.random.Uint64()), true
	m.writeForeignHistory()
	m.at(max(until, min(m.now+2*m.tick, m.calmAt)), m.rejoin)
	return true
}

// writeForeignHistory may be behind the ensemble or ahead of it, in its epoch or another. Without an id it is from Java.
func (m *member) writeForeignHistory() {
	st, state, err := store.Open(m.storeOptions(noBackground))
	must(err)
	var epoch wire.Epoch
	if !m.oneIn(3) {
		epoch = wire.Epoch(m.random.IntN(8))
		id := identity.NewID(m.entropy)
		must(st.SaveRecord(identity.Record{Ensemble: identity.Ensemble{Label: identity.Label{ID: id}}, Bound: true, Alone: true, Committed: true}))
	}
	d := state.View.Edit()
	d.SetZxid(epoch.Start() + 1 + wire.Zxid(m.random.IntN(100)))
	must(errors.Join(st.SetEpochs(wire.Epochs{Accepted: epoch, Current: epoch}), st.Install(d.Freeze()), st.Close()))
}

// rejoin does what troupe rejoin does.
func (m *member) rejoin() {
	if m.process != nil {
		m.process.crash(false, m.upTo(m.tick))
	}
	m.disk = m.disk.Kill()
	must(store.GiveUpHistory(m.storeOptions(noBackground)))
	m.isForeign = false
}

// onConflict is told that a member refuses another's history.
func (p *process) onConflict(conflict *identity.Conflict) {
	p.say("%d refuses: %v", p.id, conflict)
	p.events["foreign histories refused"]++
	switch {
	case p.faults[foreignHistory] > 0:
	case conflict.Ours == 0 && p.missedTheID:
		// Nothing shows whose history a server has that was outside the ensemble when that got its id. The operator decides.
		m := p.member
		m.at(m.now, func() {
			m.checker.Damaged(m.id)
			m.rejoin()
		})
	default:
		checker.Fail(checker.OneEnsemble, "member %d takes its own ensemble for another: %v", p.id, conflict)
	}
}

// noteOutsiders is told under which config a member has found that all have the id.
func (w *world) noteOutsiders(members membership.Config) {
	for _, m := range w.members {
		if _, isMember := members.Members.Find(m.id); !isMember {
			m.missedTheID = true
		}
	}
}

// upgradeAll leaves all members as a release does that keeps neither an identity nor an end file, and gives out Java's passwords.
func (p *process) upgradeAll(until time.Duration) bool {
	if !p.upgrades || slices.ContainsFunc(p.members, func(m *member) bool { return m.process == nil }) {
		return false
	}
	p.blackOut(until)
	for _, m := range p.members {
		m.disk = m.disk.Kill()
		for _, name := range []string{"identity", wal.EndName} {
			if err := m.disk.Remove(path.Join(dataFolder, name)); !errors.Is(err, fs.ErrNotExist) {
				must(errors.Join(err, m.disk.SyncDir(dataFolder)))
			}
		}
	}
	for _, c := range p.clients {
		if c.connection != nil {
			c.disconnect()
		}
		c.password = auth.Passwords{Kind: identity.JavaPasswords}.Of(c.session)
	}
	p.checker.ForgetIdentity()
	return true
}

// initializeIfNothingIsLeft does what the log tells the operator, if a log was damaged or torn before there was any history.
// The members cannot know that nothing is lost, and do not begin an empty tree by themselves.
func (w *world) initializeIfNothingIsLeft() {
	for _, id := range w.firstMembers.Voters() {
		p := w.member(id).process
		if p == nil || !p.status.healing || p.status.offer != (election.Candidacy{}) {
			return
		}
	}
	if w.checker.Transactions() > 0 {
		return
	}
	w.events["ensembles declared new"]++
	for _, id := range w.firstMembers.Voters() {
		m := w.member(id)
		m.process.crash(false, m.upTo(m.tick))
		must(store.DeclareNew(m.storeOptions(noBackground)))
		w.checker.DeclaredNew(id)
	}
}
