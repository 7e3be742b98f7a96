package frontend

import (
	"errors"
	"fmt"

	"github.com/troupe/troupe/internal/state/query"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/netio"
)

// This file serves ClickHouse Keeper's extensions while the ensemble offers them (zab/extensions.go).

var errOfferEnded = errors.New("ClickHouse Keeper's extensions are no longer offered, so the client must connect again")

// offerEnded has a session close its connection if its client counts on the extensions.
type offerEnded struct{}

// keeperUse is how far a connection counts on the extensions.
type keeperUse int8

const (
	noKeeperUse keeperUse = iota
	sentKeeperOps
	// readKeeperFlags is the only sign that the client expects Keeper's form of multiRead.
	readKeeperFlags
)

func (l *loop) setOffer(isOffered bool) {
	wasOffered := l.traffic.Keeper.Offered
	l.traffic.Keeper.Offered = isOffered
	if wasOffered && !isOffered {
		l.clients.sendAll(offerEnded{})
	}
}

func (s *session) onOfferEnded() {
	if s.keeper != noKeeperUse {
		s.close(errOfferEnded)
	}
}

// useKeeper reports whether a request that needs the extensions may be taken. If so, the connection ends with the offer, so
// that the request is never sent again to a leader that cannot read it.
func (s *session) useKeeper(op wire.Op) bool {
	counts := &s.loop.traffic.Keeper
	if counts.Offered {
		s.keeper = max(s.keeper, sentKeeperOps)
		counts.Count(op)
	}
	return counts.Offered
}

// answerDiscovery answers a getData if it asks for the feature flags or the API version, and those are offered.
func (s *session) answerDiscovery(request *pending) (isAnswered bool) {
	l := s.loop
	if !l.traffic.Keeper.Offered {
		return false
	}
	body := query.Discover(l.view, request.body, l.member.Zab.Rules.ExtendedTypes)
	if body == nil {
		return false
	}
	s.keeper = readKeeperFlags
	l.traffic.Keeper.Discoveries++
	s.reply(request.xid, l.view.Zxid(), wire.OK, body)
	return true
}

// maxKeeperMultiReadBytes goes beyond jute.maxbuffer, which Keeper lacks. Once ClickHouse has the flags, it asks for a whole block
// of a table, some 65,000 nodes, in one multiRead. No other member and no log has to read that request.
const maxKeeperMultiReadBytes = 16 << 20

// allowLongFrame makes room for the next frame if it is a multiRead that may exceed jute.maxbuffer. That must not wait until
// the session can take a request: a frame that is neither read nor paused would let the session expire.
func (s *session) allowLongFrame(unread []byte) (isAllowed bool) {
	size, op, hasHeader := nextHeader(unread)
	isAllowed = s.keeper == readKeeperFlags && hasHeader && op == wire.OpMultiRead && size <= maxKeeperMultiReadBytes
	if isAllowed {
		s.client.conn.AllowFrame(size)
	}
	return isAllowed
}

func nextHeader(unread []byte) (size int, op wire.Op, hasCome bool) {
	d := wire.NewDecoder(unread)
	size = int(d.Int())
	d.Int() // The xid.
	op = wire.Op(d.Int())
	return size, op, d.Err() == nil
}

// checkKeeperFrame reports whether the connection may be asked for its next frame, which closes it if that is too long.
func (s *session) checkKeeperFrame(unread []byte) bool {
	most := s.loop.member.Config.MaxFrameBytes
	size, op, hasHeader := nextHeader(unread)
	if size <= most || s.allowLongFrame(unread) {
		return true
	}
	if op == wire.OpMultiRead {
		s.close(fmt.Errorf("%w: a multiRead of %d bytes; raise jute.maxbuffer to allow more than %d",
			netio.ErrFrameSize, size, max(most, maxKeeperMultiReadBytes)))
		return false
	}
	return hasHeader
}

// readAsKeeper answers one of Keeper's reads, or a multiRead in Keeper's form.
func (s *session) readAsKeeper(request pending) {
	l := s.loop
	if request.op == wire.OpMultiRead {
		l.traffic.Keeper.Count(request.op)
		// The form goes with the request, since its reply may be encoded later.
		request.op = query.OpKeeperMultiRead
		l.slicer.spend(len(request.body))
	}
	s.watch(s.read(&request))
	l.slicer.spend(l.traffic.reads.TakeSearchBytes())
	if request.op == query.OpKeeperMultiRead {
		for _, w := range query.PartWatches(l.view, &s.caller, request.body) {
			s.watch(w)
		}
	}
}

// nodesToRemove spares other clients' multis a second decoding.
func (s *session) nodesToRemove(request *pending) int64 {
	if s.keeper == noKeeperUse {
		return 0
	}
	return wire.NodesToRemove(request.op, request.body)
}
