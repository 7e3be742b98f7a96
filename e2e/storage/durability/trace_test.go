//go:build compat

package durability

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// A write's path and data both reach the log and the other members. Its reply has only the path.
var (
	pathMark = regexp.MustCompile(`/traced-\d{4}`)
	// callLine is strace's line for a finished call: its start, name, file, arguments, result and length.
	callLine = regexp.MustCompile(`(?m)^(\d+)\.(\d{6}) (\w+)\(\d+<([^>]*)>(.*)\) += (-?\d+)[^<\n]*<(\d+)\.(\d{6})>$`)
)

const dataMark = "traced-data"

// micros is a time on the machine's clock. strace takes a call's start before the kernel sees the call,
// and its end before the thread goes on.
type micros int64

type systemCall struct {
	name, file, arguments string
	began, ended          micros
}

// trace holds one member's successful calls, in the order of their starts.
type trace []systemCall

func parseTrace(text string) (calls trace) {
	number := func(digits string) micros {
		n, _ := strconv.ParseInt(digits, 10, 64)
		return micros(n)
	}
	for _, m := range callLine.FindAllStringSubmatch(text, -1) {
		if began := number(m[1] + m[2]); number(m[6]) >= 0 {
			calls = append(calls, systemCall{m[3], m[4], m[5], began, began + number(m[7]+m[8])})
		}
	}
	slices.SortStableFunc(calls, func(a, b systemCall) int { return int(a.began - b.began) })
	return calls
}

// durable returns for each path the end of the first fdatasync that began after its write to that file.
func (calls trace) durable() map[string]micros {
	at := map[string]micros{}
	for i, write := range calls {
		if !strings.HasPrefix(write.name, "pwrite") || !strings.Contains(write.file, "/log.") {
			continue
		}
		sync := slices.IndexFunc(calls[i:], func(c systemCall) bool {
			return c.name == "fdatasync" && c.file == write.file && c.began >= write.ended
		})
		for _, path := range pathMark.FindAllString(write.arguments, -1) {
			if sync >= 0 && at[path] == 0 {
				at[path] = calls[i+sync].ended
			}
		}
	}
	return at
}

// replies returns for each path the start of the call that sent its reply.
func (calls trace) replies() map[string]micros {
	at := map[string]micros{}
	for _, c := range slices.Backward(calls) {
		if c.name == "write" && strings.HasPrefix(c.file, "socket:") && !strings.Contains(c.arguments, dataMark) {
			for _, path := range pathMark.FindAllString(c.arguments, -1) {
				at[path] = c.began
			}
		}
	}
	return at
}

// judge requires that each reply began after a majority had synced its write. It returns their number.
func judge(members []trace) (replies int, err error) {
	var durable []map[string]micros
	for _, calls := range members {
		durable = append(durable, calls.durable())
	}
	for _, calls := range members {
		for path, replied := range calls.replies() {
			synced := 0
			for _, at := range durable {
				if at[path] != 0 && at[path] <= replied {
					synced++
				}
			}
			replies++
			if 2*synced <= len(members) {
				return replies, fmt.Errorf("%s was acknowledged when %d of %d members had synced it", path, synced, len(members))
			}
		}
	}
	return replies, nil
}

func TestTheJudgeCanFail(t *testing.T) {
	const (
		write = `1.000100 pwrite64(7</d/log.1>, "\0/traced-0001\0traced-data", 25, 0) = 25 <0.000010>` + "\n"
		sync  = `1.000200 fdatasync(7</d/log.1>)       = 0 (DELAYED) <0.000100>` + "\n"
		reply = `1.000400 write(9<socket:[5]>, "\0/traced-0001", 13) = 13 <0.000010>` + "\n"
	)
	for name, c := range map[string]struct {
		members []string
		sound   bool
	}{
		"synced first":            {[]string{write + sync + reply}, true},
		"synced by two of three":  {[]string{write + reply, write + sync, write + sync}, true},
		"synced by one of three":  {[]string{write + sync + reply, write, ""}, false},
		"never synced":            {[]string{write + reply}, false},
		"answered during a sync":  {[]string{write + sync + strings.Replace(reply, "1.000400", "1.000250", 1)}, false},
		"synced before the write": {[]string{write + strings.Replace(sync, "1.000200", "1.000050", 1) + reply}, false},
		"another file is synced":  {[]string{write + strings.Replace(sync, "log.1", "log.2", 1) + reply}, false},
		"the sync fails":          {[]string{write + strings.Replace(sync, "= 0", "= -1 EIO", 1) + reply}, false},
	} {
		var members []trace
		for _, text := range c.members {
			members = append(members, parseTrace(text))
		}
		if replies, err := judge(members); replies != 1 || (err == nil) != c.sound {
			t.Errorf("%s: %d replies, %v", name, replies, err)
		}
	}
}
