package metrics

import "github.com/troupe/troupe/internal/monitor/report"

func (s *scrape) integrity(r *report.Report) {
	i := r.Integrity
	s.counter("troupe_damaged_files_total", "Files found damaged, unreadable or gone while the member ran.", i.Damaged)
	s.counter("troupe_repaired_files_total", "Damaged files that a restart no longer needs.", i.Repaired)
	s.gauge("troupe_unrepaired_files", "Damaged files that have not been repaired yet.", i.Unrepaired)
	if r.Config.VerifyInterval == 0 {
		return
	}
	var ended int64
	if i.Passes > 0 {
		ended = i.LastPass.Unix()
	}
	s.gauge("troupe_last_verification_timestamp_seconds", "When all files had last been verified, or 0 before the first time.", ended)
}
