package harness

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

var (
	mismatchLine = regexp.MustCompile(`(?i)digest (differs|mismatch)|digests are not matching`)
	// Java logs the first mismatch of a series at once, and the number of the others when the series ends.
	countedLine = regexp.MustCompile(`(?:\[(\d+) times\] )?Message: ?Digests are not matching`)
	// A Java server loads its files on this thread.
	loadingLine = regexp.MustCompile(`\[main\]|^\S+ main `)
)

// RequireNoDigestMismatch requires that the member has never found its tree to differ from its
// leader's. A comparison of trees misses that, if a SNAP has repaired it since.
func (m *Member) RequireNoDigestMismatch() {
	m.t.Helper()
	excusedInLatestStart := 0
	for i, run := range m.runs {
		excused, err := checkDigests(run.Log(), i > 0 && m.runs[i-1].kind.isJava())
		if err != nil {
			m.t.Fatalf("%s: %v", run.name, err)
		}
		excusedInLatestStart = excused
	}
	if !m.Kind.isJava() || m.Kind == Java34 { // ZooKeeper 3.4 keeps no digest.
		return
	}
	// A tree that stays wrong after an excused mismatch shows only here, since Java does not log repeats.
	count := m.Field("mntr", "zk_digest_mismatches_count\t")
	if count != strconv.Itoa(excusedInLatestStart) {
		m.t.Fatalf("%v counts %s digest mismatches, and its log excuses %d", m, count, excusedInLatestStart)
	}
}

// checkDigests returns an error if the log of one start reports a digest mismatch. It excuses and counts those that
// Java reports while it loads a snapshot that it took while it served, and so only if the last start was Java's too.
// Such a snapshot can hold a part of the transaction after the one that its digest names, and replay then repairs that.
// On ZooKeeper 3.6.3 alone, under load, 2 of 336 snapshots did.
func checkDigests(log string, followsJava bool) (excused int, err error) {
	for line := range strings.Lines(log) {
		if !mismatchLine.MatchString(line) {
			continue
		}
		if !followsJava || !loadingLine.MatchString(line) {
			return 0, fmt.Errorf("the log has: %s", strings.TrimSpace(line))
		}
		excused += countMismatches(line)
	}
	return excused, nil
}

// countMismatches returns what the line has added to Java's digest_mismatches_count.
func countMismatches(line string) int {
	match := countedLine.FindStringSubmatch(line)
	if match == nil {
		return 0
	}
	times, err := strconv.Atoi(match[1])
	if err != nil {
		return 1 // The line names no number.
	}
	return times
}
