// Package words spells out the answers to four-letter words, in the forms that tools parse.
// It is not offered to other programs.
package words

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"net/netip"
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/membership"
	"github.com/troupe/troupe/internal/version"
	"github.com/troupe/troupe/internal/wire"
	"github.com/troupe/troupe/internal/zab"
)

// Report is what a member knows of itself at one moment.
type Report struct {
	Config        configs.Config
	ClientAddress string
	Uptime        time.Duration
	Connections   int

	// Mode is empty while the member is not serving, and so is the rest of this group.
	Mode            string
	Members         membership.Config
	Census          zab.Census
	Zxid            wire.Zxid
	Nodes, Sessions int

	// This group is needed only where CountsTraffic says so.
	Received, Sent, Outstanding            int64
	LeastLatency, MeanLatency, MostLatency time.Duration
	Clients                                []Client
}

// Client is one connection.
type Client struct {
	Address        netip.AddrPort
	Asking         bool
	Queued         int
	Received, Sent int64
}

// IsWord reports whether ZooKeeper knows the word.
func IsWord(text string) bool {
	switch text {
	case "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok", "srst", "srvr",
		"stat", "stmk", "wchc", "wchp", "wchs":
		return true
	}
	return false
}

// CountsTraffic reports whether the answer shows requests and connections.
func CountsTraffic(word string) bool { return word == "srvr" || word == "stat" || word == "mntr" }

const readOnly = "read-only"

// Answer returns the text for a word.
func Answer(word string, r *Report) string {
	switch {
	case !r.Config.AllowsWord(word):
		return word + " is not executed because it is not in the whitelist.\n"
	case word == "ruok":
		return "imok"
	case word == "isro":
		return cmp.Or(map[string]string{"": "null", readOnly: "ro"}[r.Mode], "rw")
	case word == "envi":
		return environment()
	case word != "conf" && !CountsTraffic(word):
		return word + " is not supported by this server.\n"
	case r.Mode == "":
		return "This ZooKeeper instance is not currently serving requests\n"
	case word == "conf":
		return r.configuration()
	case word == "mntr":
		return r.monitor()
	default:
		return r.status(word == "stat")
	}
}

func environment() string {
	host, _ := os.Hostname() // Left empty if the system has none.
	return fmt.Sprintf("Environment:\nzookeeper.version=%s\nhost.name=%s\ngo.version=%s\nos.name=%s\nos.arch=%s\n",
		version.Banner(), host, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

// nodeCount has the root under both its names, as Java's has.
func (r *Report) nodeCount() int { return r.Nodes + 1 }

// meanMillis has one to four decimals, as Java's has.
func (r *Report) meanMillis() string {
	text := strconv.FormatFloat(math.Round(r.MeanLatency.Seconds()*1e7)/1e4, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}

func (r *Report) status(listClients bool) string {
	text := fmt.Appendf(nil, "Zookeeper version: %s\n", version.Banner())
	if r.Mode == readOnly {
		text = append(text, "READ-ONLY mode; serving only read-only clients\n"...)
	}
	if listClients {
		text = append(text, "Clients:\n"...)
		slices.SortFunc(r.Clients, func(a, b Client) int { return a.Address.Compare(b.Address) })
		for _, c := range r.Clients {
			reading, address := 1, netip.AddrPortFrom(c.Address.Addr().Unmap(), c.Address.Port())
			if c.Asking {
				reading = 0
			}
			text = fmt.Appendf(text, " /%v[%d](queued=%d,recved=%d,sent=%d)\n", address, reading, c.Queued, c.Received, c.Sent)
		}
		text = append(text, '\n')
	}
	return string(fmt.Appendf(text,
		"Latency min/avg/max: %d/%s/%d\nReceived: %d\nSent: %d\nConnections: %d\nOutstanding: %d\nZxid: %v\nMode: %s\nNode count: %d\n",
		r.LeastLatency.Milliseconds(), r.meanMillis(), r.MostLatency.Milliseconds(), r.Received, r.Sent, r.Connections,
		r.Outstanding, r.Zxid, r.Mode, r.nodeCount()))
}

func (r *Report) monitor() string {
	text := fmt.Sprintf("zk_version\t%s\nzk_server_state\t%s\nzk_avg_latency\t%s\nzk_min_latency\t%d\nzk_max_latency\t%d\n"+
		"zk_packets_received\t%d\nzk_packets_sent\t%d\nzk_num_alive_connections\t%d\nzk_outstanding_requests\t%d\n"+
		"zk_znode_count\t%d\nzk_global_sessions\t%d\nzk_uptime\t%d\n",
		version.Banner(), r.Mode, r.meanMillis(), r.LeastLatency.Milliseconds(), r.MostLatency.Milliseconds(),
		r.Received, r.Sent, r.Connections, r.Outstanding, r.nodeCount(), r.Sessions, r.Uptime.Milliseconds())
	if len(r.Config.Members) > 0 {
		text += fmt.Sprintf("zk_quorum_size\t%d\n", len(r.Members.Voters()))
	}
	if c := r.Census; r.Mode == "leader" {
		text += fmt.Sprintf("zk_learners\t%d\nzk_synced_followers\t%d\nzk_synced_non_voting_followers\t%d\nzk_synced_observers\t%d\n",
			c.Learners, c.Followers+c.NonVoters, c.NonVoters, c.Observers)
	}
	return text
}

func (r *Report) configuration() string {
	c := r.Config
	_, port, _ := net.SplitHostPort(r.ClientAddress) // It is a listener's.
	least, most := c.SessionTimeouts()
	text := fmt.Sprintf("clientPort=%s\nsecureClientPort=-1\ndataDir=%s\ndataLogDir=%s\ntickTime=%d\nmaxClientCnxns=%d\n"+
		"minSessionTimeout=%d\nmaxSessionTimeout=%d\nclientPortListenBacklog=%d\nserverId=%d\n",
		port, c.DataDir, cmp.Or(c.DataLogDir, c.DataDir), c.TickTime.Milliseconds(), c.MaxClientCnxns,
		least.Milliseconds(), most.Milliseconds(), cmp.Or(c.ListenBacklog, -1), c.ID)
	self, isMember := c.Self()
	if !isMember {
		return text
	}
	if listed, is := r.Members.Members.Find(c.ID); is {
		self = listed
	}
	peerType := 0
	if r.Members.IsObserver(c.ID) {
		peerType = 1
	}
	return text + fmt.Sprintf("initLimit=%d\nsyncLimit=%d\nelectionAlg=3\nelectionPort=%d\nquorumPort=%d\npeerType=%d\nmembership: \n%s",
		c.InitLimit, c.SyncLimit, self.ElectionPort, self.QuorumPort, peerType, r.Members.Text())
}
