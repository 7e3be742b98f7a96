// Package frontend serves the clients. Each event loop has a session actor for each of its connections,
// and a registry actor for their watches. Those run inline: only their loop sends to them, and a send to
// an idle one runs it at once. The role reaches the loops through the commit queue.
//
// No client can hold up the others. slicer.go bounds a loop's turns, memory.go what clients make the member hold, and
// pressure.go slows the writers whose events cannot be delivered.
//
// The package is not offered to other programs.
package frontend

import (
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/monitor/fourletter"
	"github.com/troupe/troupe/internal/monitor/namespaces"
	"github.com/troupe/troupe/internal/monitor/report"
)

// Options is what the front end needs beyond the member's settings.
type Options struct {
	Loops       int
	Credentials configs.Credentials
	Words       *fourletter.Desk
}

// Frontend is a member's event loops, and the little that they share.
type Frontend struct {
	member     *env.Member
	options    Options
	loops      []*loop
	commits    *commitQueue
	sessionIDs *sessionIDs
	// clientBytes is what counts against the member's budget for clients.
	clientBytes    atomic.Int64
	readNamespaces *namespaces.Roster
	ruleBook       atomic.Pointer[ruleBook]

	closeLog       *closeLog
	slowdownLog    *report.SlowdownLog
	slowRequestLog *slowRequestLog
	crowdLog       zerolog.Logger
}

// New starts the loops, which wait for msg.Start.
func New(member *env.Member, options Options) (*Frontend, error) {
	f := &Frontend{
		member: member, options: options, commits: newCommitQueue(), sessionIDs: newSessionIDs(member.Zab.Self, member.Started),
		closeLog: newCloseLog(member.Log), slowdownLog: report.NewSlowdownLog(member.Log),
		slowRequestLog: newSlowRequestLog(member.Log),
		readNamespaces: &namespaces.Roster{},
		crowdLog:       member.Log.Sample(&zerolog.BurstSampler{Burst: 1, Period: time.Minute}),
	}
	f.ruleBook.Store(&ruleBook{})
	for index := range options.Loops {
		l := newLoop(f, index)
		var err error
		if l.self, err = member.StartLoop(l); err != nil {
			return nil, err
		}
		l.cursor.loop = l.self
		f.loops = append(f.loops, l)
	}
	return f, nil
}

// Loops returns their addresses.
func (f *Frontend) Loops() []env.Address {
	addresses := make([]env.Address, len(f.loops))
	for i, l := range f.loops {
		addresses[i] = l.self
	}
	return addresses
}

// Commits returns the role's way to the loops.
func (f *Frontend) Commits() msg.CommitQueue { return f.commits }

// ReadNamespaces returns the namespaces whose reads the loops tell apart.
func (f *Frontend) ReadNamespaces() *namespaces.Roster { return f.readNamespaces }

// FinishAudit logs what the loops have left. They must have stopped.
func (f *Frontend) FinishAudit() {
	for _, l := range f.loops {
		l.auditor.finish()
	}
}
