// Floor is the server that make bench measures the machine with. It only moves the bytes that a ZooKeeper server has to
// move, and makes the same fsyncs: a write goes to the leader, from there into the log of every member, and is answered
// once a majority has synced it. It has no tree, sessions, checksums, snapshots, limits or elections, and can read
// nothing back. It knows just enough for the profiles of troupe bench, and is not offered to other programs.
//
//	floor server ZOO_CFG
package main

import (
	"context"
	"errors"
	"log"
	"net"
	"os"
	"strconv"
	"time"

	"github.com/panjf2000/gnet/v2"
	"github.com/panjf2000/gnet/v2/pkg/logging"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/wire"
)

// readBytes lets one read take several large requests.
const readBytes = 1 << 20

// server is one member. All but its journal run on one event loop, so nothing else wakes a thread.
type server struct {
	gnet.BuiltinEventEngine
	// leaderAddress is the first member's quorum port, or "" on that member.
	leaderAddress string
	quorumAddress string
	replica       replica
	clients       clients
}

// stream is a connection whose input is frames.
type stream struct {
	conn gnet.Conn
	// rest is the start of a frame.
	rest []byte
	// client is nil on a link between members, which has acked.
	client *client
	acked  batchCount
}

func main() {
	if len(os.Args) != 3 || os.Args[1] != "server" {
		log.Fatal("usage: floor server ZOO_CFG")
	}
	log.Fatal(serve(os.Args[2]))
}

func serve(path string) error {
	config, _, err := configs.Load(path, "")
	if err != nil {
		return err
	}
	s := &server{clients: newClients(config.ID)}
	s.replica = replica{members: max(1, len(config.Members)), leads: true, clients: &s.clients}
	s.clients.replica = &s.replica
	if s.replica.journal, err = openJournal(config.DataDir); err != nil {
		return err
	}
	addresses := []string{"tcp://" + net.JoinHostPort(config.ClientHost, strconv.Itoa(config.ClientPort))}
	switch {
	case len(config.Members) == 0:
	case config.Members[0].ID == config.ID:
		s.quorumAddress = config.Members[0].QuorumAddress()
		addresses = append(addresses, "tcp://"+s.quorumAddress)
	default:
		s.leaderAddress = config.Members[0].QuorumAddress()
		s.replica.leads = false
	}
	return gnet.Rotate(s, addresses, gnet.WithReuseAddr(true), gnet.WithTCPNoDelay(gnet.TCPNoDelay), gnet.WithReadBufferCap(readBytes),
		gnet.WithLoadBalancing(gnet.LeastConnections), gnet.WithLogLevel(logging.ErrorLevel))
}

func (s *server) OnBoot(engine gnet.Engine) gnet.Action {
	if s.leaderAddress != "" {
		go s.joinLeader(engine)
	}
	return gnet.None
}

// joinLeader tries until the leader listens and our own loop runs.
func (s *server) joinLeader(engine gnet.Engine) {
	for {
		time.Sleep(20 * time.Millisecond)
		socket, err := net.Dial("tcp", s.leaderAddress)
		if err != nil {
			continue
		}
		if _, err := engine.Register(gnet.NewNetConnContext(context.Background(), socket)); err == nil {
			return
		}
		socket.Close()
	}
}

func (s *server) OnOpen(conn gnet.Conn) ([]byte, gnet.Action) {
	opened := &stream{conn: conn}
	conn.SetContext(opened)
	if s.replica.loop == nil {
		s.replica.start(conn.EventLoop())
	}
	if !s.replica.isComplete() && s.isLink(conn) {
		s.replica.links = append(s.replica.links, opened)
	} else {
		opened.client = s.clients.open(conn)
	}
	return nil, gnet.None
}

func (s *server) isLink(conn gnet.Conn) bool {
	return conn.LocalAddr().String() == s.quorumAddress || conn.RemoteAddr().String() == s.leaderAddress
}

func (s *server) OnClose(conn gnet.Conn, cause error) gnet.Action {
	closed := conn.Context().(*stream)
	if closed.client == nil {
		log.Print(errors.Join(errors.New("lost a member, so writes may stop"), cause))
	} else {
		s.clients.close(closed.client)
	}
	return gnet.None
}

func (s *server) OnTraffic(conn gnet.Conn) gnet.Action {
	from := conn.Context().(*stream)
	input, _ := conn.Next(-1)
	if from.client != nil && !from.client.isGreeted && string(input) == "srvr" {
		_, _ = conn.Write([]byte(s.replica.status()))
		return gnet.Close
	}
	from.eachFrame(input, func(frame []byte) {
		if from.client == nil {
			s.replica.receive(from, frame)
		} else {
			s.clients.take(from.client, frame)
		}
	})
	s.replica.flush()
	return gnet.None
}

// eachFrame copies only the frames that lie across two reads.
func (s *stream) eachFrame(input []byte, visit func(frame []byte)) {
	for len(s.rest) > 0 && len(input) > 0 {
		taken := min(missingBytes(s.rest), len(input))
		s.rest = append(s.rest, input[:taken]...)
		input = input[taken:]
		if missingBytes(s.rest) == 0 {
			visit(s.rest[lengthBytes:])
			s.rest = s.rest[:0]
		}
	}
	for len(input) > 0 && missingBytes(input) <= 0 {
		d := wire.NewDecoder(input)
		visit(d.Buffer())
		input = d.Rest()
	}
	s.rest = append(s.rest, input...)
}

const lengthBytes = 4

// missingBytes returns how much b lacks of its first frame, or at least of that frame's length.
func missingBytes(b []byte) int {
	if len(b) < lengthBytes {
		return lengthBytes - len(b)
	}
	d := wire.NewDecoder(b)
	return lengthBytes + int(d.Int()) - len(b)
}
