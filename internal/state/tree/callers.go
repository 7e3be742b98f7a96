package tree

import (
	"bytes"
	"hash/maphash"
	"strconv"

	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/wire"
)

// maxCallerBytes has room for an address and a few certificates' names. A connection may have 64 KiB of logins.
const maxCallerBytes = 1 << 10

// namedCallers remembers which clients a leader has named in the present period, so that most trailers are a short mark.
type namedCallers struct {
	period wire.CallerPeriod
	seed   maphash.Seed
	// bySession has a hash of each session's identities.
	bySession map[wire.SessionID]uint64
	// lastSession and lastCaller repeat the entry that was last found, for a client that pipelines.
	lastSession wire.SessionID
	lastCaller  wire.RawIdentities
}

// appendTo adds a trailer to r's transaction, which names its client unless that has been done. The transaction ends with its
// digest, and may grow by roomBytes.
func (c *namedCallers) appendTo(b []byte, r *Request, roomBytes int) []byte {
	period := wire.CallerPeriodOf(r.Zxid, r.Time)
	mayMark := len(wire.SameCallerMark) <= roomBytes
	if r.Session == c.lastSession && period == c.period && mayMark && len(r.Caller) > 0 && bytes.Equal(r.Caller, c.lastCaller) {
		return append(b, wire.SameCallerMark...)
	}
	c.lastCaller = c.lastCaller[:0]
	if len(r.Caller) == 0 {
		delete(c.bySession, r.Session) // As a reader does, at a write without a trailer.
		return b
	}
	if c.bySession == nil {
		c.seed = maphash.MakeSeed()
		c.bySession = map[wire.SessionID]uint64{}
	}
	if period != c.period {
		c.period = period
		clear(c.bySession)
	}
	hash := maphash.Bytes(c.seed, r.Caller)
	if named, isNamed := c.bySession[r.Session]; isNamed && named == hash && mayMark {
		c.lastSession, c.lastCaller = r.Session, append(c.lastCaller, r.Caller...)
		return append(b, wire.SameCallerMark...)
	}
	caller := withoutSecrets(r.callerIdentities())
	if wire.CallerBytes(caller) <= roomBytes {
		c.bySession[r.Session] = hash
		return wire.AppendCaller(b, caller)
	}
	// An empty list keeps a reader from taking the session's earlier client for this one.
	delete(c.bySession, r.Session)
	if nobody := wire.EncodeIdentities(nil); wire.CallerBytes(nobody) <= roomBytes {
		return wire.AppendCaller(b, nobody)
	}
	return b
}

// withoutSecrets keeps only the user's name of a digest identity. Those that do not fit are counted under the scheme "more".
func withoutSecrets(identities []wire.Identity) wire.RawIdentities {
	var kept []wire.Identity
	roomBytes := maxCallerBytes
	for _, id := range identities {
		public := wire.Identity{Scheme: id.Scheme, ID: auth.UserName(id)}
		size := 8 + len(public.Scheme) + len(public.ID)
		if size > roomBytes {
			continue
		}
		if auth.IsAllPassword(id) {
			public.ID = ""
		}
		roomBytes -= size
		kept = append(kept, public)
	}
	if left := len(identities) - len(kept); left > 0 {
		kept = append(kept, wire.Identity{Scheme: "more", ID: strconv.Itoa(left)})
	}
	return wire.EncodeIdentities(kept)
}
