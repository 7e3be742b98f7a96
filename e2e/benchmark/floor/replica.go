package main

import (
	"context"
	"log"
	"slices"

	"github.com/panjf2000/gnet/v2"

	"github.com/troupe/troupe/internal/wire"
)

// packetKind is the first field of a frame on a link.
type packetKind int32

const (
	forwarded packetKind = iota // writes for the leader
	proposed                    // a batch of writes
	acked                       // a batchCount that is synced
	committed                   // a batchCount that a majority has synced
)

// batchCount is a place in the log.
type batchCount int64

// As in troupe, writes gather behind the open batch until they are this long.
const fullBatchBytes = 1 << 20

// replica passes writes through the leader and the logs.
type replica struct {
	members int
	leads   bool
	loop    gnet.EventLoop
	// links are the followers', or the one to the leader.
	links   []*stream
	journal *journal
	clients *clients

	// next is the writes that have been neither proposed nor forwarded, and open the batches above committed.
	next              []byte
	open              [][]byte
	synced, committed batchCount
	// spare has the buffers of the batches that are done, and settling those that the journal may still be reading.
	spare, settling [][]byte
	// announced is the last commit that the followers have been told of.
	announced batchCount
}

func (r *replica) start(loop gnet.EventLoop) {
	r.loop = loop
	go func() {
		log.Fatal(r.journal.run(func(synced batchCount) error {
			return loop.Execute(context.Background(), gnet.RunnableFunc(func(context.Context) error {
				r.onSynced(synced)
				r.flush()
				return nil
			}))
		}))
	}()
}

func (r *replica) isComplete() bool {
	if r.leads {
		return len(r.links) == r.members-1
	}
	return len(r.links) == 1
}

// status answers srvr.
func (r *replica) status() string {
	switch {
	case !r.isComplete():
		return "waiting for the other members\n"
	case r.members == 1:
		return "Mode: standalone\n"
	case r.leads:
		return "Mode: leader\n"
	}
	return "Mode: follower\n"
}

func (r *replica) submit(w write) {
	r.next = w.append(r.next)
	r.proposeIfFull()
}

func (r *replica) proposeIfFull() {
	if r.leads && len(r.next) >= fullBatchBytes {
		r.propose()
	}
}

func (r *replica) receive(from *stream, frame []byte) {
	d := wire.NewDecoder(frame)
	switch packetKind(d.Int()) {
	case forwarded:
		r.next = append(r.next, d.Rest()...)
		r.proposeIfFull()
	case proposed:
		r.log(append(r.takeSpare(), d.Rest()...))
	case acked:
		from.acked = batchCount(d.Long())
		r.commitAcknowledged()
	case committed:
		r.commit(batchCount(d.Long()))
	}
}

// flush ends a turn of the loop.
func (r *replica) flush() {
	switch {
	case len(r.next) == 0 || !r.isComplete():
	case !r.leads:
		r.send(forwarded, r.next)
		r.next = r.next[:0]
	case len(r.open) == 0:
		r.propose()
	}
	if r.leads && r.announced < r.committed {
		r.announced = r.committed
		r.send(committed, wire.AppendLong(nil, r.committed))
	}
	r.clients.flush()
}

// send puts a commit that is due ahead of the packet, so that one write carries both.
func (r *replica) send(kind packetKind, body []byte) {
	var head []byte
	if r.leads && r.announced < r.committed {
		r.announced = r.committed
		head = append(appendHead(nil, committed, 8), wire.AppendLong(nil, r.committed)...)
	}
	head = appendHead(head, kind, len(body))
	for _, link := range r.links {
		_, _ = link.conn.Writev([][]byte{head, body}) // OnClose reports a failure.
	}
}

func appendHead(b []byte, kind packetKind, bodyBytes int) []byte {
	return wire.AppendInt(wire.AppendInt(b, lengthBytes+bodyBytes), kind)
}

func (r *replica) propose() {
	r.send(proposed, r.next)
	r.log(r.next)
	r.next = r.takeSpare()
}

func (r *replica) log(batch []byte) {
	r.open = append(r.open, batch)
	r.journal.add(batch)
}

func (r *replica) takeSpare() []byte {
	for len(r.settling) > 0 && r.committed-batchCount(len(r.settling)) < r.synced {
		r.spare = append(r.spare, r.settling[0])
		r.settling = r.settling[1:]
	}
	last := len(r.spare) - 1
	if last < 0 {
		return nil
	}
	buffer := r.spare[last]
	r.spare = r.spare[:last]
	return buffer[:0]
}

func (r *replica) onSynced(synced batchCount) {
	r.synced = synced
	if r.leads {
		r.commitAcknowledged()
	} else {
		r.send(acked, wire.AppendLong(nil, synced))
	}
}

func (r *replica) commitAcknowledged() {
	places := []batchCount{r.synced}
	for _, link := range r.links {
		places = append(places, link.acked)
	}
	slices.Sort(places)
	if byMajority := places[(len(places)-1)/2]; byMajority > r.committed {
		r.commit(byMajority)
	}
}

func (r *replica) commit(through batchCount) {
	for r.committed < through {
		batch := r.open[0]
		r.open = r.open[1:]
		r.settling = append(r.settling, batch)
		r.committed++
		for d := wire.NewDecoder(batch); len(d.Rest()) > 0; {
			r.clients.apply(readWrite(&d))
		}
	}
}

// write is a request on its way through the logs.
type write struct {
	member wire.ServerID
	client clientID
	op     wire.Op
	body   []byte
}

func (w write) append(b []byte) []byte {
	return wire.AppendString(wire.AppendInt(wire.AppendLong(wire.AppendLong(b, w.member), w.client), w.op), w.body)
}

func readWrite(d *wire.Decoder) write {
	return write{wire.ServerID(d.Long()), clientID(d.Long()), wire.Op(d.Int()), d.Buffer()}
}
