package admin

import (
	"fmt"
	"net/http"

	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/zab"
)

// health requires every event loop to answer. It does not require a quorum, because restarting this member would
// not restore one.
func (s *Server) health(w http.ResponseWriter, r *http.Request) {
	if _, err := s.report(r, 0); err != nil {
		http.Error(w, "not healthy: "+err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

func (s *Server) readiness(w http.ResponseWriter, r *http.Request) {
	switch now, err := s.report(r, report.WithRole); {
	case err != nil:
		http.Error(w, "not ready: "+err.Error(), http.StatusServiceUnavailable)
	case now.DiskFull:
		http.Error(w, "not ready: the disk is full", http.StatusServiceUnavailable)
	case now.Mode == report.ReadOnly:
		http.Error(w, "not ready: no quorum, and serving only reads", http.StatusServiceUnavailable)
	case now.Mode == report.NotServing && now.CatchUp.Step != zab.NotCatchingUp:
		http.Error(w, "not ready: catching up: "+now.CatchUp.String(), http.StatusServiceUnavailable)
	case now.Mode == report.NotServing:
		http.Error(w, "not ready: not part of a quorum", http.StatusServiceUnavailable)
	default:
		fmt.Fprintln(w, "ready:", now.Mode)
	}
}
