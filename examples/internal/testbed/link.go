package testbed

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe/examples/internal/session"
	"github.com/troupe/troupe/internal/wire"
)

// Link is one client's network path to the server.
type Link struct {
	// Config leads through the link, with sessions that do not expire.
	session.Config
	// Lost receives a value for each answer that LoseAnswer has lost.
	Lost chan struct{}

	mu     sync.Mutex
	silent bool
	doomed wire.Op
	conns  []net.Conn
}

// NewLink returns a healthy link to the server of Start.
func NewLink(t *testing.T, server session.Config) *Link {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	Must(t, err)
	// The client rests for a second at the end of its list, so a longer list reconnects at once.
	servers := slices.Repeat([]string{listener.Addr().String()}, 4)
	l := &Link{Config: session.Config{Servers: servers, Timeout: server.Timeout}, Lost: make(chan struct{}, 8)}
	t.Cleanup(func() {
		listener.Close()
		l.Heal()
	})
	go func() {
		for client, err := listener.Accept(); err == nil; client, err = listener.Accept() {
			go l.relay(client, server.Servers[0])
		}
	}()
	return l
}

// Expiring leads through the link too, with sessions that expire after two seconds of silence.
func (l *Link) Expiring() session.Config {
	return session.Config{Servers: l.Servers, Timeout: 2 * time.Second}
}

// LoseAnswer lets the next successful request of that kind take effect, and then breaks the
// connection in place of the answer.
func (l *Link) LoseAnswer(op wire.Op) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.doomed = op
}

// Silence drops every frame in both directions.
func (l *Link) Silence() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silent = true
}

// Heal breaks the present connections and lets new ones work.
func (l *Link) Heal() {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, conn := range l.conns {
		conn.Close()
	}
	l.silent, l.conns = false, nil
}

func (l *Link) relay(client net.Conn, address string) {
	defer client.Close()
	server, err := net.Dial("tcp", address)
	if err != nil {
		return
	}
	l.mu.Lock()
	l.conns = append(l.conns, client, server)
	l.mu.Unlock()

	asked := map[int32]wire.Op{}
	go l.forward(client, server, func(request *wire.Decoder) bool {
		xid := request.Int()
		asked[xid] = wire.Op(request.Int())
		return true
	})
	l.forward(server, client, func(reply *wire.Decoder) bool {
		op, _, code := asked[reply.Int()], reply.Long(), wire.Code(reply.Int())
		if op == 0 || op != l.doomed || code != wire.OK {
			return true
		}
		l.doomed = 0
		l.Lost <- struct{}{}
		return false
	})
}

// forward copies frames until passes, which runs under the lock, refuses one.
func (l *Link) forward(from, to net.Conn, passes func(*wire.Decoder) bool) {
	defer to.Close()
	for handshake := true; ; handshake = false {
		var frame bytes.Buffer
		if _, err := io.CopyN(&frame, from, 4); err != nil {
			return
		}
		if _, err := io.CopyN(&frame, from, int64(binary.BigEndian.Uint32(frame.Bytes()))); err != nil {
			return
		}
		header := wire.NewDecoder(frame.Bytes()[4:])
		l.mu.Lock()
		silent, refused := l.silent, !l.silent && !handshake && !passes(&header)
		l.mu.Unlock()
		if silent {
			continue
		}
		if refused {
			return
		}
		if _, err := frame.WriteTo(to); err != nil {
			return
		}
	}
}
