//go:build compat

package differential

import (
	"fmt"
	"slices"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

// pipelineRepeats makes a pipeline long enough that many of its writes are committed together.
const pipelineRepeats = 40

// TestInterleaving compares the place of each event among a connection's replies. Java applies one transaction
// at a time, sends its events, and then replies to it. It serves reads only between two transactions.
func TestInterleaving(t *testing.T) {
	for name, members := range map[string]int{"standalone": 1, "ensemble": 3} {
		t.Run(name, func(t *testing.T) {
			startPair(t, harness.Troupe, members, harness.Options{}).compare(t, func(s *stage) {
				for member := range min(members, 2) { // The leader, and a follower.
					for _, script := range []func(*stage, *client, string){ownWrites, oneShotWatches, restoredWatches, rivalWrites} {
						c, base := s.connect("watcher", member, raw.Lasting()), fmt.Sprint("/i", len(s.sessions))
						s.send(c, raw.Create(base, "", raw.Plain))
						script(s, c, base)
					}
				}
			})
		})
	}
}

func touch(path string) raw.Request { return raw.SetData(path, "", raw.AnyVersion) }

// ownWrites watches its own writes, multis and failures, and the end of its own ephemerals.
func ownWrites(s *stage, c *client, base string) {
	requests := []raw.Request{raw.AddWatch(base, raw.RecursiveWatch), raw.AddWatch(base, raw.PersistentWatch)}
	for i := range pipelineRepeats {
		child := fmt.Sprint(base, "/", i)
		requests = append(requests,
			touch(base), touch(base), raw.Look(raw.OpGetData, base),
			raw.Multi(raw.OpMulti, raw.Create(child, "", raw.Ephemeral), touch(child), touch(base)),
			raw.Create(child, "", raw.Plain), raw.Multi(raw.OpMulti, touch(base), raw.Check(child, 99)),
			touch(child), raw.OnPath(raw.OpSync, base), touch(child), raw.Ping())
	}
	s.send(c, append(requests, touch(base), raw.Bare(raw.OpCloseSession))...)
}

// oneShotWatches sets and removes watches between the writes that would fire them.
func oneShotWatches(s *stage, c *client, base string) {
	child := base + "/c"
	s.send(c, slices.Repeat([]raw.Request{
		touch(base), raw.LookAndWatch(raw.OpExists, child), raw.LookAndWatch(raw.OpGetChildren, base),
		touch(base), raw.Create(child, "", raw.Plain), raw.LookAndWatch(raw.OpGetData, child),
		touch(base), raw.Delete(child, raw.AnyVersion), raw.LookAndWatch(raw.OpGetData, base),
		raw.FindWatch(raw.OpRemoveWatches, base, raw.DataWatch), touch(base),
	}, pipelineRepeats)...)
	s.send(c, raw.Bare(raw.OpCloseSession))
}

// restoredWatches has setWatches in the pipeline. The events that it makes up for have no zxid, and come just
// before its reply.
func restoredWatches(s *stage, c *client, base string) {
	child := base + "/c"
	restore := raw.SetWatches(raw.OpSetWatches2, s.latest, raw.WatchLists{Data: []string{base, child}, Exist: []string{child}})
	s.send(c, slices.Repeat([]raw.Request{
		touch(base), restore, touch(base), raw.Create(child, "", raw.Plain), raw.Delete(child, raw.AnyVersion),
	}, pipelineRepeats)...)
	s.send(c, raw.Bare(raw.OpCloseSession))
}

// rivalWrites has two sessions write at once. Timing decides which write gets which zxid, so the transcript has
// only the number of events. Given those zxids the order is fixed, and receive checks it.
func rivalWrites(s *stage, c *client, base string) {
	rival := s.connect("rival", 0, raw.Lasting())
	s.send(c, raw.AddWatch(base, raw.PersistentWatch))
	const writes = 10 * pipelineRepeats
	c.Send(slices.Repeat([]raw.Request{touch(base), raw.Look(raw.OpExists, base)}, writes)...)
	rival.Stream(writes, raw.Always(touch(base)))
	for range writes {
		s.latest = max(s.latest, rival.NextReply().Zxid)
	}
	frames, _ := c.Burst()
	s.receive(c, frames)
	s.catchUp(c)
	s.note(fmt.Sprintf("%s hears %d events", c.name, len(c.events)))
	c.events = nil
	s.send(c, raw.Bare(raw.OpCloseSession))
	s.send(rival, raw.Bare(raw.OpCloseSession))
}
