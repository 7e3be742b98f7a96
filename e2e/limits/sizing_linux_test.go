package limits_test

import (
	"fmt"
	"io"
	"net"
	"os"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rs/zerolog"
	"golang.org/x/sys/unix"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// BenchmarkSizing reports the live heap that each node, session and watch takes, for docs/performance.md.
// The server is embedded, since only its own process can have a collection run.
func BenchmarkSizing(b *testing.B) {
	const nodes, parents, sessions = 500_000, 500, 6000
	path := func(i int) string { return fmt.Sprintf("/shard-%08d/entry-%010d", i%parents, i) }
	for b.Loop() {
		config := troupe.DefaultConfig()
		config.DataDir, config.ClientPort, config.MaxClientCnxns, config.SnapCount = b.TempDir(), 0, 0, 10*nodes
		server, err := troupe.Start(config, zerolog.Nop())
		harness.Check(b, err)
		harness.Check(b, server.WaitReady(b.Context()))
		address, data := server.Addr().String(), strings.Repeat("x", 100)
		c := rawclient.Open(b, address, rawclient.Lasting())
		send := func(count int, request func(int) rawclient.Request) func() {
			return func() { sendInBursts(b, c, count, request) }
		}
		send(parents, func(i int) rawclient.Request { return rawclient.Create(fmt.Sprintf("/shard-%08d", i), "", 0) })()
		weigh(b, "node", nodes, send(nodes, func(i int) rawclient.Request { return rawclient.Create(path(i), data, 0) }))
		weigh(b, "watch", nodes, send(nodes, func(i int) rawclient.Request { return rawclient.LookAndWatch(rawclient.OpExists, path(i)) }))
		var sockets []int
		kernel := slabBytes(b)
		weigh(b, "session", sessions, func() {
			for range sessions {
				sockets = append(sockets, openBare(b, address))
			}
		})
		b.ReportMetric(float64(slabBytes(b)-kernel)/sessions/2, "kernel-B/socket")
		weigh(b, "first-watch", sessions, func() { watchRoot(b, sockets) })
		for _, fd := range sockets {
			unix.Close(fd)
		}
		harness.Check(b, server.Close())
	}
}

func weigh(b *testing.B, name string, count int, add func()) {
	live := func() float64 {
		var stats runtime.MemStats
		runtime.GC()
		runtime.GC() // What had a finalizer goes only now.
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := live()
	add()
	b.ReportMetric((live()-before)/float64(count), "B/"+name)
}

func sendInBursts(b *testing.B, c *rawclient.Conn, count int, request func(int) rawclient.Request) {
	for i := 0; i < count; {
		var burst []rawclient.Request
		for ; i < count && len(burst) < 500; i++ {
			burst = append(burst, request(i))
		}
		c.Send(burst...)
		for range burst {
			if reply, open := c.Next(); !open || reply.Code != rawclient.OK {
				b.Fatalf("a request gave %v", reply)
			}
		}
	}
}

// openBare returns a session's descriptor, which unlike a net.Conn takes none of the heap.
func openBare(b *testing.B, address string) int {
	conn, _, err := client.Open(b.Context(), address, time.Minute, client.Security{})
	harness.Check(b, err)
	defer conn.Close()
	file, err := conn.(*net.TCPConn).File()
	harness.Check(b, err)
	defer file.Close()
	fd, err := unix.Dup(int(file.Fd()))
	harness.Check(b, err)
	return fd
}

func watchRoot(b *testing.B, sockets []int) {
	const replyBytes = 4 + 16 + 68
	body := wire.AppendBool(wire.AppendString(wire.AppendInt(wire.AppendInt(nil, 1), wire.OpExists), "/"), true)
	for _, socket := range sockets {
		fd, err := unix.Dup(socket)
		harness.Check(b, err)
		file := os.NewFile(uintptr(fd), "session")
		_, err = file.Write(wire.AppendBuffer(nil, body))
		harness.Check(b, err)
		_, err = io.ReadFull(file, make([]byte, replyBytes))
		harness.Check(b, err)
		file.Close()
	}
}

// slabBytes is what the whole kernel holds in small objects, so the machine must be otherwise idle.
func slabBytes(b *testing.B) int {
	text, err := os.ReadFile("/proc/meminfo")
	harness.Check(b, err)
	kibibytes, err := strconv.Atoi(string(regexp.MustCompile(`Slab: *(\d+)`).FindSubmatch(text)[1]))
	harness.Check(b, err)
	return kibibytes << 10
}
