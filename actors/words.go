package actors

import (
	"errors"
	"fmt"
	"math"
	"os"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/troupe/troupe/internal/version"
)

const notServingText = "This ZooKeeper instance is not currently serving requests\n"

var errWordAnswered = errors.New("a four-letter word was answered")

func isWord(text string) bool {
	switch text {
	case "conf", "cons", "crst", "dirs", "dump", "envi", "gtmk", "hash", "isro", "mntr", "ruok", "srst", "srvr",
		"stat", "stmk", "wchc", "wchp", "wchs":
		return true
	}
	return false
}

// answerWord reports whether the connection opened with a four-letter word. The answer is written
// in the same turn, before the loop can see that netcat has closed its half.
func (s *session) answerWord() bool {
	in := s.conn.Unread()
	if len(in) < 4 || !isWord(string(in[:4])) {
		return false
	}
	s.put(append(s.output(), s.loop.wordText(string(in[:4]))...))
	s.conn.Close(errWordAnswered)
	return true
}

func (l *loop) wordText(word string) string {
	switch {
	case !l.member.config.AllowsWord(word):
		return word + " is not executed because it is not in the whitelist.\n"
	case word == "ruok":
		return "imok"
	case word == "isro":
		return l.isro()
	case word == "envi":
		return environment()
	case word != "srvr":
		return word + " is not supported by this server.\n"
	case l.role == nil:
		return notServingText
	default:
		return l.srvr()
	}
}

func (l *loop) isro() string {
	switch {
	case l.role == nil:
		return "null"
	case l.mode == modeReadOnly:
		return "ro"
	default:
		return "rw"
	}
}

// environment is what kazoo reads the version from.
func environment() string {
	host, _ := os.Hostname() // Left empty if the system has none.
	return fmt.Sprintf("Environment:\nzookeeper.version=%s\nhost.name=%s\ngo.version=%s\nos.name=%s\nos.arch=%s\n",
		version.Banner(), host, runtime.Version(), runtime.GOOS, runtime.GOARCH)
}

func (l *loop) srvr() string {
	total, banner := l.member.totalTraffic(), version.Banner()
	if l.mode == modeReadOnly {
		banner += "\nREAD-ONLY mode; serving only read-only clients"
	}
	// Java counts the root under both its names.
	return fmt.Sprintf("Zookeeper version: %s\nLatency min/avg/max: %d/%s/%d\nReceived: %d\nSent: %d\nConnections: %d\n"+
		"Outstanding: %d\nZxid: %v\nMode: %s\nNode count: %d\n",
		banner, total.least.Milliseconds(), averageMillis(total), total.most.Milliseconds(), total.received, total.sent,
		l.member.clients.Connections(), total.outstanding, max(l.view.Zxid(), l.epoch.Start()), l.mode, l.view.NodeCount()+1)
}

// averageMillis has one to four decimals, as Java's has.
func averageMillis(c counts) string {
	average := float64(c.total) / float64(time.Millisecond) / float64(max(c.timed, 1))
	text := strconv.FormatFloat(math.Round(average*1e4)/1e4, 'f', -1, 64)
	if !strings.Contains(text, ".") {
		text += ".0"
	}
	return text
}
