package zab

import (
	"fmt"

	"github.com/troupe/troupe/internal/replication/identity"
	"github.com/troupe/troupe/internal/wire"
)

// This file keeps a member with its own ensemble: who makes the identity, how it is passed on, and what is refused.

// label returns the ensemble's label, or zero if the member has not served under it yet.
func (r *Replica) label() identity.Label {
	if !r.record.Bound || r.isBlank() {
		return identity.Label{}
	}
	return r.record.Label
}

// Ensemble returns what the member last heard of its ensemble, whether or not it has served under it.
func (r *Replica) Ensemble() identity.Ensemble { return r.record.Ensemble }

// setRecord stores the record, ahead of all later writes.
func (r *Replica) setRecord(host writer, record identity.Record) {
	if record != r.record {
		r.record = record
		r.write(host, SaveRecord{record}, 0)
	}
}

// withEnsemble returns our record with the identity of a leader that has passed discovery.
func (r *Replica) withEnsemble(e identity.Ensemble) identity.Record {
	record := r.record
	if e.ID == 0 {
		e.Label = r.label() // That leader is Java, or has its history from Java.
		e.Mixed = true
	}
	if e.Secret.Bytes() == nil {
		e.Secret = record.Secret
	}
	record.Bound = record.Bound && record.ID == e.ID
	record.Ensemble = e
	record.Alone = false
	return record
}

// confirmRecord records, as the member begins to serve, that its history is committed and belongs to this ensemble.
func (r *Replica) confirmRecord(host Host) {
	record := r.record
	record.Bound = true
	record.Committed = true
	record.Tentative = false
	r.setRecord(host, record)
	host.Identify(record.Ensemble)
}

// chooseEnsemble decides the ensemble's identity for the new epoch, once discovery has shown that we may lead.
func (l *Leader) chooseEnsemble() {
	next := l.record.Ensemble
	plan := l.planned
	l.planned = nil
	switch {
	case l.isBlank():
		next = identity.Ensemble{Label: identity.Label{ID: identity.NewID(l.settings.Random), Founded: l.epoch}}
		next = next.WithNewSecret(l.settings.Random)
	case plan != nil && plan.current == l.epochs.Current:
		next = plan.ensemble
	case len(l.members.Newest().Members) == 1 && next.Passwords == identity.JavaPasswords:
		next = l.withSecretPasswords()
	}
	if !l.coversHistory(func(f *learner) bool { return f.promised && f.knowsIdentity() }) {
		next = next.OpenToJava()
	}
	if next.Passwords == identity.ToSecretPasswords && l.head.draft.SessionCount() == 0 {
		next.Passwords = identity.SecretPasswords
	}
	record := l.withEnsemble(next)
	record.Alone = len(l.votersBut(func(id wire.ServerID) bool { return id == l.settings.Self })) == 0
	if record.Alone && l.hasLeftItsEnsemble() {
		record.Label = identity.Label{ID: identity.NewID(l.settings.Random)}
		l.host.Warn(fmt.Errorf("this member of ensemble %v now runs as the only voter, so its history goes on as ensemble %v; "+
			"to return to the others, it must give that up by troupe rejoin", l.record.ID, record.ID))
	}
	if len(l.members.Newest().Members) == 1 {
		record.Ensemble = record.HeldByAll()
	}
	record.Ensemble = l.withOffer(record.Ensemble)
	l.setRecord(l.host, l.withGrace(record, l.epoch))
}

// hasLeftItsEnsemble reports whether a sole voter has become that by an edit of zoo.cfg, and not by a reconfig. Its
// former peers may then have writes that it lacks, and it may repeat their zxids.
func (r *Replica) hasLeftItsEnsemble() bool {
	return r.label().ID != 0 && r.record.Committed && !r.record.Alone && !r.record.LeftAlone
}

// withSecretPasswords returns the ensemble with a new secret, and with an id if it had none. Every member is connected,
// so if no learner has an id either, it is safe to draw one.
func (l *Leader) withSecretPasswords() identity.Ensemble {
	next := l.record.Ensemble
	for _, f := range l.learners {
		if next.ID == 0 {
			next.Label = f.label
		}
	}
	if next.ID == 0 {
		next.ID = identity.NewID(l.settings.Random)
	}
	next.Mixed = true
	return next.WithNewSecret(l.settings.Random)
}

// checkLearner refuses a learner whose history is another ensemble's. The learner would notice too, unless it is Java.
func (r *Replica) checkLearner(f *learner) error {
	ours := r.record.Label
	conflict := &identity.Conflict{Ours: ours.ID, Theirs: f.label.ID, Peer: f.id}
	switch {
	case r.isBlank():
		return nil
	case ours.ID.Differs(f.label.ID):
		return conflict
	case f.stage >= waiting && f.label.ID == 0 && ours.IsYoungerThan(f.current, f.last):
		conflict.Evidence = fmt.Sprintf("its history ends at %v, before ours began", f.last)
		return conflict
	}
	return nil
}

// historyClaim is the ensemble and the last zxid that a member reports in its introduction. It is zero for Java.
type historyClaim struct {
	label    identity.Label
	position wire.Zxid
}

// leaderClaim returns what to say in LEADERINFO.
func (r *Replica) leaderClaim() historyClaim {
	if r.isBlank() {
		return historyClaim{}
	}
	return historyClaim{r.record.Label, r.position()}
}

func (f *Follower) conflict(format string, args ...any) error {
	return &identity.Conflict{Ours: f.label().ID, Theirs: f.claim.label.ID, Peer: f.leader, Evidence: fmt.Sprintf(format, args...)}
}

// checkLeader refuses a leader whose history is another ensemble's, as far as LEADERINFO shows that.
func (f *Follower) checkLeader() error {
	ours := f.label()
	theirs := f.claim.label
	last := f.history.last()
	switch {
	case f.flags&knowsIdentity == 0 || f.isBlank():
		return nil
	case ours.ID.Differs(theirs.ID):
		return f.conflict("")
	case ours.ExcludesUnnamed() && theirs.ID == 0 && f.claim.position > 0:
		return f.conflict("every member that has any of our history knows its id")
	case last == 0 || theirs.ID != 0 && theirs.ID == f.record.ID:
		return nil
	case theirs.ExcludesUnnamed(), theirs.IsYoungerThan(f.epochs.Current, last):
		return f.conflict("ours, which ends at %v, was not written in that ensemble", last)
	case !f.viaMaster() && last.Epoch() == f.epoch && last > f.claim.position:
		return f.conflict("ours ends at %v, which that leader has never proposed", last)
	}
	return nil
}

// checkSnap refuses to replace a history that we have written alone, unless the leader shows that it continues it.
func (f *Follower) checkSnap() error {
	if f.isAlone() && f.history.last() > 0 && (f.record.ID == 0 || f.record.ID != f.claim.label.ID) {
		return f.conflict("we have written ours alone, up to %v", f.history.last())
	}
	return nil
}

// checkKeepsCommitted refuses the leader of a new epoch if its history ends before what we know to be committed. Within
// one epoch the check would be wrong, since a Java leader's commit point can trail the COMMITs that it has sent.
func (f *Follower) checkKeepsCommitted(end wire.Zxid) error {
	isCertain := f.record.Committed && !f.record.Tentative && !f.record.WrongTree
	// A SNAP can put our tree at the start of an epoch. That hides its last transaction, with which the leader's history may end.
	isTransaction := f.applied().Counter() != 0
	if isCertain && isTransaction && f.epoch > f.epochs.Current && end < f.applied() {
		return f.conflict("ours is committed up to %v, and that leader has it only up to %v", f.applied(), end)
	}
	return nil
}

// onEnsemble takes the leader's identity, ahead of its history or when it has changed.
func (f *Follower) onEnsemble(data []byte) error {
	e, err := identity.ReadEnsemble(data)
	if err != nil {
		return err
	}
	f.offered = e
	if f.phase > awaitingHistory {
		f.takeEnsemble()
	}
	if f.phase == following {
		f.applyAndPublish() // Sessions that were opened before the change must get the old kind of password.
		f.host.Identify(f.record.Ensemble)
	}
	f.master.observers.sendEnsemble(f.host, e)
	return nil
}

func (f *Follower) takeEnsemble() {
	f.noteOffer(f.offered)
	f.setRecord(f.host, f.withGrace(f.withEnsemble(f.offered), f.epoch))
}

// sendEnsemble sends a changed identity to the learners that have been sent their history.
func (all learners) sendEnsemble(host Host, e identity.Ensemble) {
	for _, f := range all {
		if f.stage >= fed {
			f.sendEnsemble(host, e)
		}
	}
}

func (f *learner) sendEnsemble(host Host, e identity.Ensemble) {
	if f.knowsIdentity() {
		host.Send(f.link, packet(wire.PacketEnsemble, wire.NoZxid, e.Append(nil)))
	}
}
