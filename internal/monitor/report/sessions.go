package report

import (
	"cmp"
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// SessionSource is a member that asks the whole ensemble about its sessions. A member that is silent delays an answer by
// about a second, and is then named in Missing. The calls fail if ctx ends, or if this member is not serving.
type SessionSource interface {
	// Sessions costs time and traffic in proportion to their number.
	Sessions(ctx context.Context) (SessionList, error)
	// Session costs one small packet to and from each member. Its list is empty if the session has ended.
	Session(ctx context.Context, id wire.SessionID) (SessionList, error)
}

// SessionList is sessions of the whole ensemble, in order of id.
type SessionList struct {
	Sessions []Session
	// Missing are the members whose connections are not known, or not all. Their sessions are listed without one.
	Missing []MissingMember
}

// Session is a session in the tree, or a local one that is connected.
type Session struct {
	ID         wire.SessionID
	Timeout    wire.Millis
	Ephemerals int
	// Connection is nil if no member that has answered has one.
	Connection *Connection
}

// OpenedOn returns the low byte of the id of the member that made the session. Its client may have moved since.
func (s *Session) OpenedOn() wire.ServerID { return wire.ServerID(uint64(s.ID) >> 56) }

// Connection is a session's connection, as its member describes it.
type Connection struct {
	Session wire.SessionID
	Member  wire.ServerID
	// Address is 127.0.0.1:0 for a client of the control socket.
	Address netip.AddrPort
	// Secure says that it uses TLS, and Local that only its member knows the session.
	Secure, Local bool
	Timeout       wire.Millis
	// Identities are as IdentityNames gives them. The client has chosen their text.
	Identities []string
	// Serial tells the connections of one member apart.
	Serial uint64
	Age    time.Duration
	// Queued counts its unanswered requests.
	Watches, Queued int
	Usage
}

// Usage is what a connection has done since it was opened. Reads and Writes count answered requests, without pings.
type Usage struct{ Reads, Writes, ReceivedBytes, SentBytes int64 }

// Rates is a Usage per second.
type Rates struct{ Reads, Writes, ReceivedBytes, SentBytes float64 }

// RatesSince compares c with the session's connection of an interval ago, which may be nil or another one.
func (c *Connection) RatesSince(earlier *Connection, interval time.Duration) Rates {
	var before Usage
	elapsed := max(c.Age, interval)
	if earlier != nil && earlier.Member == c.Member && earlier.Serial == c.Serial && earlier.Age < c.Age {
		before = earlier.Usage
		elapsed = c.Age - earlier.Age
	}
	perSecond := func(count int64) float64 { return float64(count) / elapsed.Seconds() }
	return Rates{
		perSecond(c.Reads - before.Reads), perSecond(c.Writes - before.Writes),
		perSecond(c.ReceivedBytes - before.ReceivedBytes), perSecond(c.SentBytes - before.SentBytes),
	}
}

// MissingMember is a member that has not answered.
type MissingMember struct {
	ID     wire.ServerID `json:"id"`
	Reason Absence       `json:"reason"`
}

// Absence says why a member has not answered, in words that follow "member 3".
type Absence string

// The reasons.
const (
	Silent      Absence = "does not answer"
	Unable      Absence = "runs ZooKeeper or an earlier release of troupe"
	BeyondReach Absence = "can be reached only through a member that runs ZooKeeper or an earlier release of troupe"
	Interrupted Absence = "had not answered when this member lost its leader or its quorum"
)

// Find returns a session of the list, or nil.
func (l *SessionList) Find(id wire.SessionID) *Session {
	i, found := slices.BinarySearchFunc(l.Sessions, id, func(s Session, id wire.SessionID) int { return cmp.Compare(s.ID, id) })
	if !found {
		return nil
	}
	return &l.Sessions[i]
}

// AllSessions joins the sessions of a tree with the members' connections.
func AllSessions(view *tree.View, connections []Connection) []Session {
	newest, ephemerals := newestConnections(connections), view.EphemeralCounts()
	sessions := make([]Session, 0, max(view.SessionCount(), len(newest)))
	for id, timeout := range view.Sessions() {
		if newest[id] == nil {
			sessions = append(sessions, Session{ID: id, Timeout: timeout, Ephemerals: ephemerals[id]})
		}
	}
	for id, c := range newest {
		sessions = append(sessions, Session{ID: id, Timeout: c.Timeout, Ephemerals: ephemerals[id], Connection: c})
	}
	slices.SortFunc(sessions, func(a, b Session) int { return cmp.Compare(a.ID, b.ID) })
	return sessions
}

// OneSession is AllSessions for one id.
func OneSession(view *tree.View, connections []Connection, id wire.SessionID) []Session {
	timeout, isGlobal := view.SessionTimeout(id)
	s := Session{ID: id, Timeout: timeout, Connection: newestConnections(connections)[id]}
	switch {
	case s.Connection != nil:
		s.Timeout = s.Connection.Timeout
	case !isGlobal:
		return nil
	}
	for range view.Ephemerals(id, nil) {
		s.Ephemerals++
	}
	return []Session{s}
}

// newestConnections passes over those that a client has left without closing them.
func newestConnections(connections []Connection) map[wire.SessionID]*Connection {
	newest := make(map[wire.SessionID]*Connection, len(connections))
	for i := range connections {
		c := &connections[i]
		if other := newest[c.Session]; other == nil || c.Age < other.Age {
			newest[c.Session] = c
		}
	}
	return newest
}
