package limits_test

import (
	"errors"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// forAnHour is the handshake of a session that outlasts a trial without a ping.
func forAnHour() raw.Hello { return raw.Hello{TimeoutMillis: 3_600_000} }

// dial connects and sends nothing. The test's end resets the connection, since thousands in TIME_WAIT
// would use up the machine's ports.
func dial(t testing.TB, address string) *raw.Conn { return dialOver(t, loopback, address) }

// network sets the options of a socket before it connects.
type network func(fd int) error

func loopback(int) error { return nil }

// narrowBufferBytes is the size of a narrow socket's buffers, which Linux doubles.
const narrowBufferBytes = 32 << 10

// narrow has Ethernet's segments and small buffers. Over plain loopback the kernel would hold megabytes
// for each connection, and the server would not notice a slow client.
func narrow(fd int) error {
	return errors.Join(
		unix.SetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_MAXSEG, 1460),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_RCVBUF, narrowBufferBytes),
		unix.SetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_SNDBUF, narrowBufferBytes))
}

func dialOver(t testing.TB, over network, address string) *raw.Conn {
	control := func(_, _ string, socket syscall.RawConn) (err error) {
		controlErr := socket.Control(func(fd uintptr) { err = over(int(fd)) })
		return errors.Join(controlErr, err)
	}
	socket, err := (&net.Dialer{Timeout: harness.Patience, KeepAlive: -1, Control: control}).Dial("tcp", address)
	harness.Check(t, err)
	c := raw.Over(t, socket)
	t.Cleanup(func() { _ = socket.(*net.TCPConn).SetLinger(0) })
	return c
}

// knock sends a handshake and does not wait for the answer.
func knock(t testing.TB, m *harness.Member, hello raw.Hello) *raw.Conn {
	c := dial(t, m.Address)
	c.SendHello(hello)
	return c
}

func connect(t testing.TB, m *harness.Member) *raw.Conn {
	c := knock(t, m, forAnHour())
	c.RequireSession()
	return c
}

// resume opens another connection for the session of old.
func resume(t testing.TB, m *harness.Member, old *raw.Conn) *raw.Conn {
	c := knock(t, m, old.Resume())
	c.RequireSession()
	return c
}

// connectMany opens count sessions, with their handshakes under way at once.
func connectMany(t testing.TB, m *harness.Member, over network, count int, timeout time.Duration) []*raw.Conn {
	clients := make([]*raw.Conn, count)
	for i := range clients {
		clients[i] = dialOver(t, over, m.Address)
		clients[i].SendHello(raw.Hello{TimeoutMillis: int32(timeout.Milliseconds())})
	}
	for _, c := range clients {
		c.RequireSession()
	}
	return clients
}

// framed returns the bytes of a request, for clients that share them and bypass their Link.
func framed(xid raw.Xid, request raw.Request) []byte {
	return append(raw.Request{}.Int(int32(request.FrameBytes())).Int(int32(xid)).Int(int32(request.Op)).Body, request.Body...)
}

// touch is the smallest write that changes a node.
func touch(node string) raw.Request { return raw.SetData(node, "", raw.AnyVersion) }
