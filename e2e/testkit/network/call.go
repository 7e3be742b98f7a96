package network

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

// call is one relayed connection.
type call struct {
	way
	end context.CancelFunc
}

func (w way) back() way { return way{w.to, w.from} }

// carry relays a connection until both sides have closed it.
func (n *Network) carry(ctx context.Context, w way, caller net.Conn, target int) {
	ctx, end := context.WithCancel(ctx)
	defer end()
	context.AfterFunc(ctx, func() { caller.Close() })
	c := &call{w, end}
	n.mu.Lock()
	n.calls[c] = struct{}{}
	n.mu.Unlock()
	defer func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		delete(n.calls, c)
	}()

	switch n.blockOf(target) {
	case Refuse:
		_ = caller.(*net.TCPConn).SetLinger(0) // The caller may be gone already.
		return
	case Drop:
		_, _ = io.Copy(io.Discard, caller) // Until the caller gives up.
		return
	}
	// TCP needs both ways to connect.
	if !n.await(ctx, w) || !n.await(ctx, w.back()) {
		return
	}
	callee, err := new(net.Dialer).DialContext(ctx, "tcp", harness.Address(target))
	if err != nil {
		return
	}
	context.AfterFunc(ctx, func() { callee.Close() })
	returned := make(chan struct{})
	go func() {
		defer close(returned)
		n.pump(ctx, w.back(), callee, caller)
	}()
	n.pump(ctx, w, caller, callee)
	<-returned
}

// segment is what one read has given. Without bytes it is the close.
type segment struct {
	bytes   []byte
	arrival time.Time
}

// pump passes on what one side sends, and then its close. It reads no faster than the way's rate, and reads ahead of the
// receiver only to make a delay.
func (n *Network) pump(ctx context.Context, w way, from, to net.Conn) {
	const mostDelayed = 1024
	delayed := make(chan segment, mostDelayed)
	var delivered sync.WaitGroup
	defer delivered.Wait()
	defer close(delayed)
	n.workers.Go(func() {
		for next := range delayed {
			n.deliver(ctx, w, next, to)
			delivered.Done()
		}
	})
	buffer := make([]byte, 32<<10)
	var freeAt time.Time
	for isOpen := true; isOpen; {
		count, err := from.Read(buffer)
		isOpen = err == nil
		slowness := n.slownessOf(w)
		freeAt = slowness.freeAfter(freeAt, count)
		sleep(ctx, time.Until(freeAt))
		if slowness.Delay == 0 {
			delivered.Wait()
			n.deliver(ctx, w, segment{bytes: buffer[:count]}, to)
			continue
		}
		delivered.Add(1)
		delayed <- segment{bytes.Clone(buffer[:count]), time.Now().Add(slowness.Delay)}
	}
}

func (n *Network) deliver(ctx context.Context, w way, next segment, to net.Conn) {
	sleep(ctx, time.Until(next.arrival))
	switch {
	case !n.await(ctx, w):
	case len(next.bytes) == 0:
		to.Close()
	default:
		_, _ = to.Write(next.bytes) // If the other side is gone, the opposite pump says so, once that way is open.
	}
}

func sleep(ctx context.Context, length time.Duration) {
	if length > 0 {
		select {
		case <-time.After(length):
		case <-ctx.Done():
		}
	}
}

// await waits until a way is open, and returns false if the call ends first.
func (n *Network) await(ctx context.Context, w way) bool {
	n.mu.Lock()
	healed := n.healed[w]
	n.mu.Unlock()
	if healed != nil {
		select {
		case <-healed:
		case <-ctx.Done():
		}
	}
	return ctx.Err() == nil
}
