package wire

// Op is the opcode of a request, and the type of the transaction that it leads to.
type Op int32

// The opcodes of ZooKeeper 3.9.
const (
	OpCreate               Op = 1
	OpDelete               Op = 2
	OpExists               Op = 3
	OpGetData              Op = 4
	OpSetData              Op = 5
	OpGetACL               Op = 6
	OpSetACL               Op = 7
	OpGetChildren          Op = 8
	OpSync                 Op = 9
	OpPing                 Op = 11
	OpGetChildren2         Op = 12
	OpCheck                Op = 13
	OpMulti                Op = 14
	OpCreate2              Op = 15
	OpReconfig             Op = 16
	OpCheckWatches         Op = 17
	OpRemoveWatches        Op = 18
	OpCreateContainer      Op = 19
	OpDeleteContainer      Op = 20
	OpCreateTTL            Op = 21
	OpMultiRead            Op = 22
	OpAuth                 Op = 100
	OpSetWatches           Op = 101
	OpSASL                 Op = 102
	OpGetEphemerals        Op = 103
	OpGetAllChildrenNumber Op = 104
	OpSetWatches2          Op = 105
	OpAddWatch             Op = 106
	OpWhoAmI               Op = 107
	OpError                Op = -1
	OpCreateSession        Op = -10
	OpCloseSession         Op = -11
)

// Code is the outcome of a request.
type Code int32

// The codes that a server sends.
const (
	OK                      Code = 0
	RuntimeInconsistency    Code = -2
	MarshallingError        Code = -5
	Unimplemented           Code = -6
	BadArguments            Code = -8
	UnknownSession          Code = -12
	NewConfigNoQuorum       Code = -13
	ReconfigInProgress      Code = -14
	NoNode                  Code = -101
	NoAuth                  Code = -102
	BadVersion              Code = -103
	NoChildrenForEphemerals Code = -108
	NodeExists              Code = -110
	NotEmpty                Code = -111
	SessionExpired          Code = -112
	InvalidACL              Code = -114
	AuthFailed              Code = -115
	SessionMoved            Code = -118
	NotReadOnly             Code = -119
	EphemeralOnLocalSession Code = -120
	NoWatcher               Code = -121
	ReconfigDisabled        Code = -123
	AuthRequired            Code = -124
	QuotaExceeded           Code = -125
)

// EventType says what happened to a watched node.
type EventType int32

// The types of watch event.
const (
	NodeCreated         EventType = 1
	NodeDeleted         EventType = 2
	NodeDataChanged     EventType = 3
	NodeChildrenChanged EventType = 4
)

// CreateMode is the flags field of a create. It is an enumeration, not a set of bits.
type CreateMode int32

// The kinds of node that a client can ask for.
const (
	Persistent CreateMode = iota
	Ephemeral
	Sequential
	EphemeralSequential
	Container
	TTL
	SequentialTTL
)

// Valid reports whether m is one of the kinds.
func (m CreateMode) Valid() bool { return m >= Persistent && m <= SequentialTTL }

// IsEphemeral reports whether the node ends with its session.
func (m CreateMode) IsEphemeral() bool { return m == Ephemeral || m == EphemeralSequential }

// IsSequential reports whether the name gets a number.
func (m CreateMode) IsSequential() bool {
	return m == Sequential || m == EphemeralSequential || m == SequentialTTL
}

// IsTTL reports whether the node ends when it has been left alone for a time.
func (m CreateMode) IsTTL() bool { return m == TTL || m == SequentialTTL }
