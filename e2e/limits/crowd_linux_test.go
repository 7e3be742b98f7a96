package limits_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"net"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// pace is how many bytes a second each client of a crowd reads.
type pace int64

const (
	notAtAll  pace = 0
	fullSpeed pace = math.MaxInt64
)

// crowd is many clients that ping on time, and expect frames that all have the same body. One goroutine
// reads for all of them in bulk. With a goroutine each, the bystanders would wait for the test's own scheduler.
type crowd struct {
	r        *trial
	clients  []*crowdClient
	pace     atomic.Int64
	stopping atomic.Bool
	running  sync.WaitGroup

	mu     sync.Mutex
	latest crowdStatus
}

// crowdStatus sums up the clients after a sweep.
type crowdStatus struct {
	// fewest and most count the frames of a client, without the replies to pings.
	fewest, most int
	bytes        int
	closed       int
	// closeErr is why one of the connections ended, and wrong is a frame that no server may send.
	closeErr, wrong error
}

type crowdClient struct {
	socket net.Conn
	fd     syscall.RawConn
	frameChecker
	closeErr error
}

// gather takes the connections over. Their Links must have no reply or event left to read.
func (r *trial) gather(conns []*raw.Conn, body []byte, speed pace) *crowd {
	c := &crowd{r: r}
	for _, conn := range conns {
		socket := conn.Link().Socket
		harness.Check(r, socket.SetDeadline(time.Time{}))
		fd, err := socket.(*net.TCPConn).SyscallConn()
		harness.Check(r, err)
		c.clients = append(c.clients, &crowdClient{socket: socket, fd: fd, frameChecker: frameChecker{body: body}})
	}
	c.readAt(speed)
	c.running.Go(c.run)
	r.Cleanup(c.stop)
	return c
}

// watchers sets a recursive watch on each connection, and expects that only the data of node changes.
func (r *trial) watchers(conns []*raw.Conn, watched, node string, speed pace) *crowd {
	for _, c := range conns {
		c.Send(raw.AddWatch(watched, raw.RecursiveWatch))
	}
	for _, c := range conns {
		c.NextReply()
	}
	const syncConnected = 3
	return r.gather(conns, raw.Request{}.Int(int32(raw.DataChanged)).Int(syncConnected).Text(node).Body, speed)
}

func (c *crowd) readAt(speed pace) { c.pace.Store(int64(speed)) }

func (c *crowd) stop() {
	c.stopping.Store(true)
	c.running.Wait()
}

func (c *crowd) run() {
	const pingEvery, slowSweep, fastSweep = time.Second, 50 * time.Millisecond, 2 * time.Millisecond
	buffer, ping := make([]byte, 256<<10), framed(raw.Ping().Xid, raw.Ping())
	for pinged := time.Now(); !c.stopping.Load(); {
		began, interval, portion := time.Now(), fastSweep, buffer
		if speed := pace(c.pace.Load()); speed != fullSpeed {
			interval, portion = slowSweep, buffer[:min(len(buffer), int(speed)/int(time.Second/slowSweep))]
		}
		var message []byte
		if began.Sub(pinged) >= pingEvery {
			message, pinged = ping, began
		}
		c.sweep(message, portion)
		time.Sleep(max(fastSweep, interval-time.Since(began)))
	}
}

// sweep lets each client send the message, if there is one, and read once.
func (c *crowd) sweep(message, buffer []byte) {
	status := crowdStatus{fewest: math.MaxInt}
	for _, client := range c.clients {
		if client.closeErr == nil && len(message) > 0 {
			_, client.closeErr = client.socket.Write(message)
		}
		if client.closeErr == nil && len(buffer) > 0 {
			client.closeErr = client.read(buffer)
		}
		if client.closeErr != nil {
			status.closed++
			status.closeErr = client.closeErr
		}
		if client.wrong != nil {
			status.wrong = client.wrong
		}
		status.fewest, status.most = min(status.fewest, client.frames), max(status.most, client.frames)
		status.bytes += client.bytes
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.latest = status
}

// read takes what has arrived, and does not wait.
func (c *crowdClient) read(buffer []byte) error {
	var count int
	var readErr error
	if err := c.fd.Control(func(fd uintptr) { count, readErr = unix.Read(int(fd), buffer) }); err != nil {
		return err
	}
	switch {
	case errors.Is(readErr, unix.EAGAIN):
		return nil
	case readErr != nil:
		return readErr
	case count == 0:
		return io.EOF
	}
	c.check(buffer[:count])
	return nil
}

// status fails the test if a client got a wrong frame, or a bystander has given up.
func (c *crowd) status() crowdStatus {
	c.r.Helper()
	c.mu.Lock()
	status := c.latest
	c.mu.Unlock()
	harness.Check(c.r, status.wrong)
	harness.Check(c.r, c.r.gaveUp())
	return status
}

// expectAll waits until each client has exactly count frames. It waits for as long as more keep coming.
func (c *crowd) expectAll(count int) {
	c.r.Helper()
	for fewest, advanced := 0, time.Now(); ; time.Sleep(10 * time.Millisecond) {
		status := c.status()
		switch {
		case status.closed > 0:
			c.r.Fatalf("%d of %d clients lost their connections (%v), with %d to %d frames of %d",
				status.closed, len(c.clients), status.closeErr, status.fewest, status.most, count)
		case status.most > count:
			c.r.Fatalf("a client got %d frames, want %d", status.most, count)
		case status.fewest == count:
			return
		case status.fewest > fewest:
			fewest, advanced = status.fewest, time.Now()
		case time.Since(advanced) > harness.Patience:
			c.r.Fatalf("a client is stuck at %d frames of %d; all together have read %d bytes", fewest, count, status.bytes)
		}
	}
}

// expectClosed waits until each client has lost its connection.
func (c *crowd) expectClosed() {
	c.r.Helper()
	harness.Eventually(c.r, func() error {
		if closed := c.status().closed; closed < len(c.clients) {
			return fmt.Errorf("%d of %d connections are closed", closed, len(c.clients))
		}
		return nil
	})
}

// headerBytes covers a frame's length, xid, zxid and code.
const headerBytes = 4 + 4 + 8 + 4

// frameChecker follows a stream of frames in pieces of any size, and allocates nothing. Each frame must
// answer a ping, or else have the body and a higher zxid than the last such frame.
type frameChecker struct {
	body []byte

	header     [headerBytes]byte
	headerRead int
	// due is what is still to come of the current frame's body.
	due           []byte
	zxid          raw.Zxid
	frames, bytes int
	wrong         error
}

func (f *frameChecker) check(piece []byte) {
	f.bytes += len(piece)
	for len(piece) > 0 && f.wrong == nil {
		if len(f.due) > 0 {
			piece = f.checkBody(piece)
			continue
		}
		count := copy(f.header[f.headerRead:], piece)
		piece = piece[count:]
		f.headerRead += count
		if f.headerRead == headerBytes {
			f.headerRead = 0
			f.checkHeader()
		}
	}
}

func (f *frameChecker) checkHeader() {
	const pingXid = -2
	bodyBytes := int(binary.BigEndian.Uint32(f.header[:])) + 4 - headerBytes
	xid, zxid := raw.Xid(binary.BigEndian.Uint32(f.header[4:])), raw.Zxid(binary.BigEndian.Uint64(f.header[8:]))
	code := raw.Code(binary.BigEndian.Uint32(f.header[16:]))
	if xid == pingXid && bodyBytes == 0 {
		return
	}
	if code != raw.OK || bodyBytes != len(f.body) || zxid <= f.zxid {
		f.wrong = fmt.Errorf("frame %d has xid %d, code %d, %d bytes of body and zxid %#x; want %d bytes and a zxid above %#x",
			f.frames, xid, code, bodyBytes, zxid, len(f.body), f.zxid)
	}
	f.zxid, f.due = zxid, f.body
}

func (f *frameChecker) checkBody(piece []byte) (rest []byte) {
	count := min(len(piece), len(f.due))
	if !bytes.Equal(piece[:count], f.due[:count]) {
		f.wrong = fmt.Errorf("frame %d has other bytes within %d of offset %d", f.frames, count, len(f.body)-len(f.due))
	}
	f.due = f.due[count:]
	if len(f.due) == 0 {
		f.frames++
	}
	return piece[count:]
}
