package zab

import (
	"time"

	"github.com/troupe/troupe/internal/tree"
	"github.com/troupe/troupe/internal/wire"
)

// Service is what a role admits clients with.
type Service struct {
	// View is committed. It has the zxid of the last step that connections were shown, if any were kept.
	View  *tree.View
	Epoch wire.Epoch
	// Resend says that a write which still has no result is in no history and never will be, and that
	// its client has not moved unless a step said so. It is to be submitted again. Otherwise its
	// connection must be closed. A sync may always be submitted again.
	Resend bool
}

// Outcome is what an election has shown, besides the leader.
type Outcome struct {
	// Epoch is the one that the leader's quorum reports. It is the leader's own once that is established.
	Epoch wire.Epoch
	// AllKin says that every member, observers too, is known to be troupe.
	AllKin bool
}

// Elected is due before each role that an election leads to.
func (r *Replica) Elected(outcome Outcome) { r.election = outcome }

// term is the last epoch that we served in, and so know to have been established.
type term struct {
	epoch         wire.Epoch
	resumesLogged bool
}

// show publishes what a stepper has built up, all of it committed.
func (r *Replica) show(host Host, s *stepper) {
	steps := s.take()
	if r.inFlight.forget(r.inFlight.answered); len(steps) > 0 {
		if r.advance(s.frozen); r.hasClients {
			host.Publish(steps)
		}
	}
}

// serve admits clients, once the history that next starts from has been shown. direct says that
// no observer master stands between us and the leader.
func (r *Replica) serve(host Host, now Now, next term, direct bool) {
	// An epoch that we have missed may have had a Java leader, which logs no resumes.
	movesKnown := r.served.resumesLogged && (next.epoch == r.served.epoch+1 || r.election.AllKin)
	resend := r.settings.Standalone || direct && next.epoch > r.served.epoch && movesKnown
	for _, request := range r.inFlight.requests {
		if request.endsLocal != 0 {
			r.locals.open(now.Elapsed, request.session, wire.Millis(request.endsLocal), r.settings.Self)
		}
	}
	r.inFlight.forget(r.inFlight.next())
	r.locals.renewAll(now.Elapsed)
	r.tentative, r.hasClients, r.served = false, true, next
	host.Serve(Service{r.view, next.epoch, resend})
}

// dismiss gives up the clients, who cannot be told all that has happened.
func (r *Replica) dismiss(host Host) {
	r.inFlight.forget(r.inFlight.next())
	r.hasClients, r.locals = false, newLocals(r.settings)
	host.Dismiss()
}

// grace is how long a Java member may go on answering pings under the silent leader of an epoch.
type grace struct {
	epoch wire.Epoch
	until time.Duration
}

// graceUnder returns until when no session's clock may start in the given epoch.
func (r *Replica) graceUnder(epoch wire.Epoch) time.Duration {
	if r.election.AllKin || epoch <= r.grace.epoch {
		return 0
	}
	return r.grace.until
}
