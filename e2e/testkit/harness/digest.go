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
	countedLine    = regexp.MustCompile(`(?:\[(\d+) times\] )?Message: ?Digests are not matching`)
	leaderLostLine = regexp.MustCompile(`Exception when (following|observing) the leader`)
	electionLine   = regexp.MustCompile(`PeerState set to LOOKING`)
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

// checkDigests returns an error if the log of one start reports a digest mismatch. It excuses and counts
// those of two races that Java has with itself.
//
// One is in loading a snapshot that Java took while it served, and so applies only if the last start was Java's too.
// Such a snapshot can hold a part of the transaction after the one that its digest names, and replay then repairs that.
// On ZooKeeper 3.6.3 alone, under load, 2 of 336 snapshots did.
//
// The other is between the loss of the leader and the next election. CommitProcessor.shutdown does not wait for the
// processor's own thread, which may still be applying a transaction while ZooKeeperServer.shutdown replays the rest of
// the log into the same tree. Either thread may then compare a digest with the tree of another zxid.
func checkDigests(log string, followsJava bool) (excused int, err error) {
	leaderLost := false
	// Only the election's line excuses these. Java leaves it out after a reconfig.
	var suspects []string
	for line := range strings.Lines(log) {
		switch {
		case mismatchLine.MatchString(line) && followsJava && loadingLine.MatchString(line):
			excused += countMismatches([]string{line})
		case mismatchLine.MatchString(line):
			if !leaderLost {
				return 0, mismatchError(line)
			}
			suspects = append(suspects, line)
		case leaderLostLine.MatchString(line):
			if len(suspects) > 0 {
				return 0, mismatchError(suspects[0])
			}
			leaderLost = true
		case electionLine.MatchString(line):
			excused += countMismatches(suspects)
			suspects = nil
			leaderLost = false
		}
	}
	if len(suspects) > 0 {
		return 0, mismatchError(suspects[0])
	}
	return excused, nil
}

func mismatchError(line string) error { return fmt.Errorf("the log has: %s", strings.TrimSpace(line)) }

// countMismatches returns what the lines have added to Java's digest_mismatches_count.
func countMismatches(lines []string) (count int) {
	for _, line := range lines {
		match := countedLine.FindStringSubmatch(line)
		if match == nil {
			continue
		}
		times, err := strconv.Atoi(match[1])
		if err != nil {
			times = 1 // The line names no number.
		}
		count += times
	}
	return count
}
