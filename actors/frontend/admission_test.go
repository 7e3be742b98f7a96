package frontend

import (
	"io"
	"testing"

	"github.com/troupe/troupe/actors/env"
	"github.com/troupe/troupe/internal/replication/zab"
)

// largeBytes fill a loop of fullLoop's.
const largeBytes = 4000

// fullLoop returns a front end whose first loop has used up its share, the client that did so, and two idle ones.
func fullLoop(t *testing.T) (f *testFrontend, hog, first, second *testClient) {
	const loops = 2
	f = newTestFrontend(t, loops, func(l *env.Limits) { l.MemberBytes, l.ModestBytes = loops*largeBytes, largeBytes/2 })
	hog, first, second = f.connect(), f.connect(), f.connect()
	hog.write(largeBytes)
	return f, hog, first, second
}

func TestSessionsAreAdmittedInTheOrderInWhichTheyWaited(t *testing.T) {
	f, hog, first, second := fullLoop(t)
	first.write(largeBytes)
	second.write(largeBytes)
	hog.write(largeBytes)
	for _, next := range []*testClient{hog, first, second, hog} {
		f.succeed(f.requireSubmitted(next)...)
	}
}

func TestModestSessionsUseTheReserveAndIdleOnesMayAlwaysSendOneSmallRequest(t *testing.T) {
	f, hog, first, second := fullLoop(t)
	f.requireSubmitted(hog)
	third, reader, writer := f.connect(), f.connect(), f.connect()
	for _, c := range []*testClient{first, first, second, third} {
		c.write(largeBytes/2 - 100)
	}
	reader.read()
	reader.requireFrames(1)
	writer.write(0)
	writer.write(0)
	f.requireSubmitted(first, second, third, writer)
}

func TestAClosedConnectionGivesBackItsPlaceInLineAtOnceAndItsRoomWithItsResults(t *testing.T) {
	for name, end := range map[string]func(*testFrontend, []zab.Request){
		"results":  func(f *testFrontend, orphans []zab.Request) { f.succeed(orphans...) },
		"new role": func(f *testFrontend, _ []zab.Request) { f.elect(zab.Service{}) },
	} {
		t.Run(name, func(t *testing.T) {
			f, hog, first, second := fullLoop(t)
			first.write(largeBytes)
			second.write(largeBytes)
			first.HangUp(io.EOF)
			hog.HangUp(io.EOF)
			end(f, f.requireSubmitted(hog))
			f.requireSubmitted(second)
		})
	}
}
