package frontend

import (
	"iter"
	"time"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/ring"
	"github.com/troupe/troupe/internal/wire"
)

// pipeline holds the requests of a connection that cannot be answered yet: writes that are with the
// leader, and whatever came after one. They leave it in the order in which they came.
type pipeline struct {
	queue ring.Queue[pending]
	bytes int
	// exposedReads says that reads are waiting, and that no write has been sent since. The next write must
	// be kept out of their view.
	exposedReads bool
}

type progress int8

const (
	local    progress = iota // we answer it when its turn comes
	atLeader                 // waits for a result
	answered                 // has its reply
)

type pending struct {
	xid      wire.Xid
	op       wire.Op
	progress progress
	pool     pool
	// cutBefore asks the role to end a view just before this write, for the reads ahead of it.
	cutBefore bool
	// resent says that it has been through one election already.
	resent bool
	code   wire.Code
	zxid   wire.Zxid
	// body is the request's, and once answered the reply's.
	body      []byte
	bytes     int
	arrivedAt time.Duration
}

func (p *pipeline) len() int { return p.queue.Len() }

func (p *pipeline) head() *pending { return p.queue.At(0) }

func (p *pipeline) isFull(limits *env.Limits) bool {
	return p.queue.Len() >= limits.SessionRequests || p.bytes >= limits.SessionBytes
}

// push takes a request that has just come, and sets its cutBefore. A sync's reply shows the view's zxid, so it counts as a read.
func (p *pipeline) push(request *pending) {
	isWrite := request.progress == atLeader && request.op != wire.OpSync
	request.cutBefore = isWrite && p.exposedReads
	p.exposedReads = !isWrite
	p.bytes += request.bytes
	// Field by field, for the reason that package inplace gives.
	queued := p.queue.PushBlank()
	queued.xid, queued.op, queued.code = request.xid, request.op, request.code
	queued.progress, queued.pool, queued.cutBefore = request.progress, request.pool, request.cutBefore
	queued.body, queued.bytes, queued.arrivedAt = request.body, request.bytes, request.arrivedAt
}

func (p *pipeline) pop() {
	p.bytes -= p.head().bytes
	p.queue.Drop()
	if p.queue.Len() == 0 {
		p.exposedReads = false
	}
}

// atLeader yields the requests that wait for a result, oldest first.
func (p *pipeline) atLeader() iter.Seq[*pending] {
	return func(yield func(*pending) bool) {
		for i := range p.queue.Len() {
			if request := p.queue.At(i); request.progress == atLeader && !yield(request) {
				return
			}
		}
	}
}

// hasWriteInDoubt reports whether a write in flight cannot be sent again. A write is sent again only once,
// since one that has outlasted two leaders may be what has stopped them.
func (p *pipeline) hasWriteInDoubt(mayResend bool) bool {
	for request := range p.atLeader() {
		if request.op != wire.OpSync && (!mayResend || request.resent) {
			return true
		}
	}
	return false
}
