package envtest

import (
	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/election"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/replication/zab"
)

// silent is an env.Observer that keeps nothing.
type silent struct{}

func (silent) Looking(election.Candidacy)        {}
func (silent) CatchingUp(zab.CatchUp)            {}
func (silent) Elected()                          {}
func (silent) HistoryRefused(*identity.Conflict) {}
func (silent) Identified(identity.Ensemble)      {}
func (silent) Serving(env.Mode, zab.Service)     {}
func (silent) Published([]zab.Commit)            {}
func (silent) ClientsClosed()                    {}
func (silent) RoleEnded(env.Mode, error)         {}
func (silent) Writing(env.Mode, zab.Write)       {}
func (silent) Synced(env.Sync)                   {}
func (silent) DiskFull(bool)                     {}
func (silent) Slowed(report.Slowdown)            {}
func (silent) ConnectionKept(int)                {}
