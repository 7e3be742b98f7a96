package client

import (
	"fmt"

	"github.com/troupe/troupe/internal/wire"
)

// State is how a session stands.
type State int

// The states. A session never leaves the last three.
const (
	Disconnected State = iota
	Connected
	ConnectedReadOnly
	Expired
	AuthFailed
	Closed
)

// IsConnected reports whether a member serves the session.
func (s State) IsConnected() bool { return s == Connected || s == ConnectedReadOnly }

// IsOver reports whether the client has stopped for good.
func (s State) IsOver() bool { return s >= Expired }

// String returns the name that the Java client has for s.
func (s State) String() string {
	return [...]string{"Disconnected", "SyncConnected", "ConnectedReadOnly", "Expired", "AuthFailed", "Closed"}[s]
}

// refusal is the code that requests get once the session is over.
func (s State) refusal() wire.Code {
	if s == AuthFailed {
		return wire.AuthFailed
	}
	return wire.SessionExpired
}

// The types of event that the client makes itself.
const (
	StateChanged           wire.EventType = -1
	DataWatchRemoved       wire.EventType = 5
	ChildWatchRemoved      wire.EventType = 6
	PersistentWatchRemoved wire.EventType = 7
)

// Event is a change to a watched node, to a watch, or to the state of the session.
type Event struct {
	State State
	Type  wire.EventType
	// Path is empty for StateChanged.
	Path string
	Zxid wire.Zxid
}

// TypeName returns the name that the Java client has for the event's type.
func (e Event) TypeName() string {
	switch e.Type {
	case StateChanged:
		return "None"
	case wire.NodeCreated:
		return "NodeCreated"
	case wire.NodeDeleted:
		return "NodeDeleted"
	case wire.NodeDataChanged:
		return "NodeDataChanged"
	case wire.NodeChildrenChanged:
		return "NodeChildrenChanged"
	case DataWatchRemoved:
		return "DataWatchRemoved"
	case ChildWatchRemoved:
		return "ChildWatchRemoved"
	case PersistentWatchRemoved:
		return "PersistentWatchRemoved"
	}
	return fmt.Sprint(int32(e.Type))
}
