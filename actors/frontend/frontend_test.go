package frontend

import (
	"slices"
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/actors/internal/envtest"
	"github.com/troupe/troupe/actors/msg"
	"github.com/troupe/troupe/configs"
	"github.com/troupe/troupe/internal/monitor/fourletter"
	"github.com/troupe/troupe/internal/replication/zab"
	"github.com/troupe/troupe/internal/state/tree"
	"github.com/troupe/troupe/internal/wire"
)

// testFrontend is a front end that serves, with the test as its role and its clients.
type testFrontend struct {
	*Frontend
	t    *testing.T
	env  *envtest.Env
	role *envtest.Inbox
	view *tree.View
}

// newTestFrontend lets adjust lower the limits, unless that is nil.
func newTestFrontend(t *testing.T, loops int, adjust func(*env.Limits)) *testFrontend {
	member, e := envtest.NewMember(t, configs.Default())
	if adjust != nil {
		adjust(&member.Limits)
	}
	front, err := New(member, Options{Loops: loops, Words: fourletter.NewDesk(member.InEffect, nil)})
	if err != nil {
		t.Fatal(err)
	}
	f := &testFrontend{Frontend: front, t: t, env: e, view: tree.New()}
	for _, l := range front.Loops() {
		l.Send(msg.Start{})
	}
	f.elect(zab.Service{})
	return f
}

// elect ends the role, if there is one, and has another serve.
func (f *testFrontend) elect(service zab.Service) {
	f.role = &envtest.Inbox{}
	service.View = f.view
	f.commits.Announce(msg.Pause{})
	f.commits.Announce(msg.Serve{Service: service, Role: f.role, Mode: env.ModeLeader})
	f.env.Run()
}

// submitted returns the requests that the role has been sent since the last call.
func (f *testFrontend) submitted() []zab.Request {
	return slices.Concat(envtest.Take[msg.Requests](f.role)...)
}

func (f *testFrontend) publish(commit zab.Commit) {
	commit.View = f.view
	f.commits.Publish([]zab.Commit{commit}, f.role)
	f.env.Run()
}

func (f *testFrontend) tick(count int) {
	for range count {
		f.env.Advance(f.member.TickPeriod)
	}
}

// creations returns the changes of one transaction that creates nodes, which everybody may read. It moves on to its zxid.
func (f *testFrontend) creations(paths ...string) (changes []tree.Change) {
	draft := f.view.Edit()
	draft.SetZxid(f.view.Zxid() + 1)
	f.view = draft.Freeze()
	for _, path := range paths {
		changes = append(changes, tree.Change{Zxid: f.view.Zxid(), Type: wire.NodeCreated, Path: []byte(path), ACL: f.view.ACL(tree.OpenACL)})
	}
	return changes
}

func (f *testFrontend) create(paths ...string) { f.publish(zab.Commit{Changes: f.creations(paths...)}) }

// advanceTo commits a view with that zxid.
func (f *testFrontend) advanceTo(zxid wire.Zxid) {
	draft := f.view.Edit()
	draft.SetZxid(zxid)
	f.view = draft.Freeze()
	f.publish(zab.Commit{})
}

// succeed commits a result for each request.
func (f *testFrontend) succeed(requests ...zab.Request) {
	var commit zab.Commit
	for _, request := range requests {
		commit.Results = append(commit.Results, zab.Result{Conn: request.Conn})
	}
	f.publish(commit)
}

// requireSubmitted checks whose requests the role has been sent since the last look, and returns them.
func (f *testFrontend) requireSubmitted(from ...*testClient) []zab.Request {
	f.t.Helper()
	requests := f.submitted()
	if !slices.EqualFunc(requests, from, func(r zab.Request, c *testClient) bool { return r.Conn == c.id }) {
		var got, want []zab.ConnID
		for _, request := range requests {
			got = append(got, request.Conn)
		}
		for _, c := range from {
			want = append(want, c.id)
		}
		f.t.Fatalf("the role has requests of connections %v, want %v", got, want)
	}
	return requests
}

type testClient struct {
	*envtest.Conn
	t       *testing.T
	id      zab.ConnID
	lastXid wire.Xid
}

// connect returns a client of the first loop that has a session.
func (f *testFrontend) connect() *testClient { return f.connectTo(0) }

func (f *testFrontend) watchAll() *testClient { return f.connect().watchBelow("/") }

// askForSession gives a password of zeros.
func (f *testFrontend) askForSession(loop int, id wire.SessionID) *testClient {
	c := &testClient{Conn: f.env.Loops[loop].Open(), t: f.t}
	hello := wire.AppendLong(wire.AppendInt(nil, 0), wire.Zxid(0))
	hello = wire.AppendLong(wire.AppendInt(hello, 30_000), id)
	c.Arrive(wire.AppendBuffer(nil, wire.AppendBuffer(hello, make([]byte, wire.PasswordBytes))))
	return c
}

func (f *testFrontend) connectTo(loop int) *testClient {
	c := f.askForSession(loop, 0)
	request := f.submitted()[0]
	c.id = request.Conn
	f.succeed(request)
	c.SetOutput(nil) // The connect response.
	return c
}

func (c *testClient) ask(op wire.Op, body []byte) { c.Arrive(c.frame(op, body)) }

func (c *testClient) askInOneTurn(op wire.Op, body []byte) { c.ArriveInOneTurn(c.frame(op, body)) }

// frame numbers the requests from 1.
func (c *testClient) frame(op wire.Op, body []byte) []byte {
	c.lastXid++
	header := wire.AppendInt(wire.AppendInt(nil, c.lastXid), op)
	return wire.AppendBuffer(nil, append(header, body...))
}

func (c *testClient) write(dataBytes int) {
	const anyVersion = -1
	c.ask(wire.OpSetData, wire.AppendInt(wire.AppendBuffer(wire.AppendString(nil, "/"), make([]byte, dataBytes)), anyVersion))
}

func (c *testClient) read() {
	c.ask(wire.OpExists, wire.AppendBool(wire.AppendString(nil, "/"), false))
}

// watch sets a one-shot watch.
func (c *testClient) watch(path string) {
	c.ask(wire.OpExists, wire.AppendBool(wire.AppendString(nil, path), true))
}

// watchBelow sets a recursive watch, and drops the reply.
func (c *testClient) watchBelow(path string) *testClient {
	const recursive = 1
	c.ask(wire.OpAddWatch, wire.AppendInt(wire.AppendString(nil, path), recursive))
	c.SetOutput(nil)
	return c
}

const eventXid wire.Xid = -1

// requireFrames checks the xids of what the client has been sent since the last look, and returns the zxids.
func (c *testClient) requireFrames(want ...wire.Xid) (zxids []wire.Zxid) {
	c.t.Helper()
	var got []wire.Xid
	for out := wire.NewDecoder(c.Output()); len(out.Rest()) > 0; {
		frame := wire.NewDecoder(out.Buffer())
		got = append(got, wire.Xid(frame.Int()))
		zxids = append(zxids, wire.Zxid(frame.Long()))
	}
	c.SetOutput(nil)
	if !slices.Equal(got, want) {
		c.t.Fatalf("the client got xids %v, want %v; the connection is closed by: %v", got, want, c.Cause)
	}
	return zxids
}
