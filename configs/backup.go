package configs

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Backup is the settings of scheduled backups.
type Backup struct {
	// Dir is the folder that they go to. Empty means that none are taken (backup.dir).
	Dir string
	// Interval is the time between two backups (backup.interval).
	Interval time.Duration
	// Count is how many of its own backups the member keeps (backup.count).
	Count int
}

const (
	backupDirKey      = "backup.dir"
	backupIntervalKey = "backup.interval"
	backupCountKey    = "backup.count"
)

func defaultBackup() Backup { return Backup{Interval: 24 * time.Hour, Count: 7} }

func (r *reader) readBackup(b *Backup) {
	interval, count := r.property(backupIntervalKey), r.property(backupCountKey)
	r.filePath(r.property(backupDirKey), &b.Dir)
	r.backupInterval(interval, &b.Interval)
	r.number(count, decimal, &b.Count)
	if s := cmp.Or(interval, count); s != nil && b.Dir == "" {
		r.warn(s, "has no effect, and no backups are taken; set %s", backupDirKey)
	}
}

// backupInterval needs a unit, since ZooKeeper's own intervals are in hours here and in milliseconds there.
func (r *reader) backupInterval(s *setting, into *time.Duration) {
	if s == nil {
		return
	}
	text := strings.ToLower(strings.Join(strings.Fields(s.value()), ""))
	if number, inDays := strings.CutSuffix(text, "d"); inDays {
		if days, err := strconv.ParseUint(number, 10, 16); err == nil {
			text = strconv.FormatUint(24*days, 10) + "h"
		}
	}
	interval, err := time.ParseDuration(text)
	if err != nil {
		r.fail(s, "cannot read %q; write a number and a unit, such as 30m, 6h or 1d", s.value())
	}
	*into = interval
}

func (c Config) validateBackup() error {
	b := c.Backup
	switch {
	case b.Dir == "":
		return nil
	case b.Interval < time.Second:
		return keyErrorf(backupIntervalKey, "%v is too short; use 1s or more, or remove %s to take no backups", b.Interval, backupDirKey)
	case isServersFolder(b.Dir, c.DataDir) || isServersFolder(b.Dir, cmp.Or(c.DataLogDir, c.DataDir)):
		return keyErrorf(backupDirKey, "the server replaces what is in %s; choose another folder, best on another disk", b.Dir)
	}
	return atLeast(backupCountKey, b.Count, 1)
}

// isServersFolder reports whether path is, or lies in, one of the folders that a server keeps in dataDir.
func isServersFolder(path, dataDir string) bool {
	// These fail only without a working directory, which relative paths are no use without.
	path, _ = filepath.Abs(path)
	dataDir, _ = filepath.Abs(dataDir)
	below, _ := filepath.Rel(dataDir, path)
	top, _, _ := strings.Cut(below, string(filepath.Separator))
	return slices.Contains([]string{"troupe", "troupe-control", "version-2"}, top)
}

func (b Backup) describe(printLine linePrinter) {
	if b.Dir == "" {
		printLine("# %s: no backups are scheduled", backupDirKey)
		return
	}
	printLine("%s=%s", backupDirKey, b.Dir)
	printLine("%s=%v", backupIntervalKey, b.Interval)
	printLine("%s=%d", backupCountKey, b.Count)
}
