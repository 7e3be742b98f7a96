package store

import (
	"slices"
	"sync"
	"time"
)

// firstPassAfter lets a member that has just started catch up first.
const firstPassAfter = time.Minute

// Integrity is what scrubbing has found since the start. The counts are of files.
type Integrity struct {
	Damaged, Repaired, Unrepaired int64
	// Passes counts those that verified every file, and LastPass is when the last of them ended.
	Passes   int64
	LastPass time.Time
}

// scrubber finds damage while the member runs, when its memory still has what the files have lost. A pass and a
// repair never overlap, so neither sees the other's files half done.
type scrubber struct {
	interval time.Duration
	nextPass time.Time
	pass     *task[passResult]
	// damage is what has not been repaired yet.
	damage []damage
	// repair is nil unless one is under way.
	repair  *repair
	backoff backoff
	// confirming is the last ConfirmSnapshot.
	confirming *task[snapshotResult]

	// mutex guards integrity, which other goroutines read.
	mutex     sync.Mutex
	integrity Integrity
}

func (c *scrubber) count(change func(*Integrity)) {
	c.mutex.Lock()
	defer c.mutex.Unlock()
	change(&c.integrity)
}

// Integrity may be called from any goroutine.
func (s *Store) Integrity() Integrity {
	s.scrub.mutex.Lock()
	defer s.scrub.mutex.Unlock()
	return s.scrub.integrity
}

// Scrub verifies the files in the background, with a rest of interval between two passes. It does no I/O itself,
// and is to be called every second or so. It reports whether Repair should be called.
func (s *Store) Scrub(interval time.Duration) (wantsRepair bool) {
	c, now := &s.scrub, s.options.Now()
	c.interval = interval
	if c.nextPass.IsZero() {
		c.nextPass = now.Add(min(firstPassAfter, interval))
	}
	s.collect()
	if c.pass.finished() {
		s.endPass(c.pass.result, now)
		c.pass = nil
	}
	s.collectRepair()
	if s.wantsRepair() {
		return true
	}
	if c.pass == nil && c.repair == nil && !now.Before(c.nextPass) {
		c.pass = startTask(s.options.Go, s.newPass().run)
	}
	return false
}

func (s *Store) endPass(result passResult, now time.Time) {
	c := &s.scrub
	for _, found := range result.damage {
		isKnown := slices.ContainsFunc(c.damage, func(known damage) bool { return known.path == found.path })
		if isKnown || s.isObsolete(found) {
			continue
		}
		s.logDamage(found)
		c.damage = append(c.damage, found)
		c.count(func(i *Integrity) {
			i.Damaged++
			i.Unrepaired++
		})
	}
	if result.incomplete != nil {
		s.options.Log.Warn().Err(result.incomplete).Msg("cannot verify all files; trying again soon")
		c.nextPass = now.Add(min(firstPassAfter, c.interval))
		return
	}
	if len(c.damage) == 0 {
		c.backoff.relax(now)
	}
	c.nextPass = now.Add(c.interval)
	c.count(func(i *Integrity) {
		i.Passes++
		i.LastPass = now
	})
}

// isObsolete reports whether a purge may have removed a missing file, after a snapshot or an Install that came
// during the pass.
func (s *Store) isObsolete(d damage) bool {
	newest := s.newestID()
	switch {
	case !d.isGone():
		return false
	case d.kind == snapshotFile:
		return d.path != s.snapshots.File(newest)
	case d.kind == segmentFile:
		isLive := d.end.Sequence == s.log.End().Sequence
		return d.generation != newest.Generation || !isLive && d.end.Last <= newest.Zxid
	}
	return false
}

func (s *Store) logDamage(d damage) {
	s.options.Log.Error().Err(d.cause).Str("file", d.path).Msg("found a damaged file; repairing it from memory, so do not restart this member")
}
