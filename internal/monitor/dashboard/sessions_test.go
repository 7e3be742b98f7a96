package dashboard

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/internal/security/access"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/state/watch"
	"github.com/troupe/troupe/internal/wire"
)

// crowded is a member of an ensemble with more sessions than a test could connect.
type crowded struct {
	stopped
	view        *tree.View
	connections []report.Connection
}

func (c *crowded) Report(context.Context, report.Detail) (*report.Report, error) {
	return &report.Report{View: c.view}, nil
}

func (c *crowded) Sessions(context.Context) (report.SessionList, error) {
	return report.SessionList{Sessions: report.AllSessions(c.view, c.connections)}, nil
}

func TestAHundredThousandSessions(t *testing.T) {
	const sessions, firstID = 100_000, wire.SessionID(0x200000a3f2c0000)
	member, draft := &crowded{}, tree.Blank()
	draft.AddBuiltIns()
	for i := range sessions {
		id := firstID + wire.SessionID(i)
		draft.OpenSession(id, 4000)
		address := netip.AddrPortFrom(netip.AddrFrom4([4]byte{10, byte(i >> 16), byte(i >> 8), byte(i)}), 40000)
		member.connections = append(member.connections, report.Connection{Session: id, Member: 2, Address: address, Usage: report.Usage{Reads: int64(i)}})
	}
	member.view = draft.Freeze()
	d := New(configs.Default(), member)
	ask := func(query string) (a sessionsAnswer) {
		r, w := httptest.NewRequest(http.MethodGet, "http://localhost"+Path+"api/sessions?"+query, nil), httptest.NewRecorder()
		r.RemoteAddr = "127.0.0.1:9"
		began := time.Now()
		d.ServeHTTP(w, r)
		t.Logf("%q took %v", query, time.Since(began))
		same(t, w.Code, http.StatusOK)
		check(t, json.Unmarshal(w.Body.Bytes(), &a))
		return a
	}

	middle := ask("by=requests&from=50000")
	same(t, []int{middle.Total, len(middle.Sessions), middle.Next, int(middle.Sessions[0].Requests)}, []int{sessions, sessionsPerPage, 50_100, 49_999})
	last := ask("by=requests&from=99900")
	same(t, []int{len(last.Sessions), last.Next, int(last.Sessions[99].Requests)}, []int{sessionsPerPage, 0, 0})
	for _, search := range []string{(firstID + 258).String(), "10.0.1.2:", "%23" + d.handles.of(firstID + 258)[:12]} {
		found := ask("search=" + search)
		same(t, fmt.Sprint(found.Matching, " ", found.Sessions[0].Client, found.Sessions[0].ID), "1 10.0.1.2:40000")
	}
	// None of these ids is in a readable Stat.
	same(t, ask("search=0x2000").Matching, 0)

	// A session that has ended is gone at once, though the members' answers are reused.
	member.view, member.connections = tree.New(), nil
	same(t, ask("search="+firstID.String()).Ended, true)
}

// abandoned is a member whose caller leaves just as it hands over a session's watches.
type abandoned struct {
	stopped
	leave context.CancelFunc
}

func (m abandoned) WatchesOf(context.Context, wire.SessionID, int) (map[string]watch.Kinds, error) {
	m.leave()
	return map[string]watch.Kinds{"/a": 1}, nil
}

func TestASessionsPathsAreNotLookedUpForACallerWhoHasLeft(t *testing.T) {
	draft := tree.Blank()
	draft.AddBuiltIns()
	draft.OpenSession(1, 4000)
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	d := New(configs.Default(), abandoned{leave: leave})
	r := httptest.NewRequestWithContext(ctx, http.MethodGet, Path+"api/session?id=1", nil)
	_, err := d.answerSession(r, newLens(draft.Freeze(), access.Caller{}), &roster{})
	same(t, err, context.Canceled)
}
