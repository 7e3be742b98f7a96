// Package catchup tests long catch-ups on real processes: over slow links, under writes, and from the log on disk.
// It is not offered to other programs.
package catchup

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
)

func TestMain(m *testing.M) {
	// These tests mostly wait for a slow link, so more can run at once than there are cores.
	if err := flag.Set("test.parallel", "5"); err != nil {
		panic(err)
	}
	harness.Main(m)
}

const (
	troupe = harness.Troupe
	mib    = 1 << 20
	// valueBytes is the size of a large value.
	valueBytes = mib / 2
	// shortLimit is the initLimit and syncLimit of the tests with slow links.
	shortLimit = 15 * harness.Tick
)

// trio is three members, of which the last leads and the first is to catch up.
type trio struct {
	*harness.Ensemble
	t            *testing.T
	leader, late *harness.Member
	// network is nil without relays.
	network *network.Network
	client  *raw.Conn
}

func startTrio(t *testing.T, late, leader harness.Kind, withRelays bool) *trio {
	var options harness.Options
	// The release gives up by itself when a snapshot takes longer than initLimit.
	if withRelays && late != harness.Release {
		ticks := int(shortLimit / harness.Tick)
		options.Config = []string{fmt.Sprint("initLimit=", ticks), fmt.Sprint("syncLimit=", ticks)}
	}
	options.JVMFlags = harness.JavaLogLevel("info")
	e := harness.New(t, options, late, troupe, leader)
	c := &trio{Ensemble: e, t: t, late: e.Members[0]}
	if withRelays {
		c.network = network.New(t, e)
	}
	e.Members[2].Start()
	e.Members[1].Start()
	e.Leader()
	e.StartAll()
	c.leader = e.Leader()
	if c.leader.Kind != leader || c.leader == c.late {
		t.Fatalf("%v leads", c.leader)
	}
	c.client = raw.Open(t, c.leader.Address, raw.Lasting())
	c.client.Call(raw.Create("/busy", "", raw.Plain))
	return c
}

// fill adds so many bytes of large values to the tree.
func (c *trio) fill(bytes int) {
	c.client.CallEach(bytes/valueBytes, raw.Always(raw.Create("/value-", strings.Repeat("v", valueBytes), raw.Sequential)))
}

// overwrite adds so many bytes to the log, and hardly any to the tree.
func (c *trio) overwrite(bytes int) {
	c.client.CallEach(bytes/valueBytes, raw.Always(raw.SetData("/busy", strings.Repeat("o", valueBytes), raw.AnyVersion)))
}

// outrun makes the log since now dearer than a snapshot of a tree of this size.
func (c *trio) outrun(treeBytes int) { c.overwrite(treeBytes + 20*mib) }

// keepWriting sends one write at a time, at most once in each gap. Stop returns how long each took, in order of length.
func (c *trio) keepWriting(dataBytes int, gap time.Duration) (stop func() []time.Duration) {
	link := raw.Open(c.t, c.leader.Address, raw.Lasting()).Link()
	request := raw.SetData("/busy", strings.Repeat("w", dataBytes), raw.AnyVersion)
	var took []time.Duration
	var writer sync.WaitGroup
	stopped := make(chan struct{})
	writer.Go(func() {
		for pace := time.Tick(gap); ; {
			select {
			case <-stopped:
				return
			case <-pace:
			}
			began := time.Now()
			if _, err := link.Call(request); err != nil {
				c.t.Errorf("a writer on the leader: %v", err)
				return
			}
			took = append(took, time.Since(began))
		}
	})
	stop = sync.OnceValue(func() []time.Duration {
		close(stopped)
		writer.Wait()
		return slices.Sorted(slices.Values(took))
	})
	c.t.Cleanup(func() { stop() })
	return stop
}

// catchUpsSince returns a function that lists what the leader has sent the late member since this call.
func (c *trio) catchUpsSince() func() []string {
	sent := regexp.MustCompile(`member 1 (?:is at \S+|asks for a snapshot:) sending (\w+)|Sending (snap)shot last zxid`)
	from := len(c.leader.Log())
	return func() (kinds []string) {
		for _, match := range sent.FindAllStringSubmatch(c.leader.Log()[from:], -1) {
			kinds = append(kinds, strings.ToUpper(match[1]+match[2]))
		}
		return kinds
	}
}

// rejoin starts the late member, and requires that one catch-up of this kind brings it back.
func (c *trio) rejoin(want harness.CatchUp) {
	c.t.Helper()
	sent := c.catchUpsSince()
	c.late.Start()
	c.late.WaitServing()
	if got := sent(); !slices.Equal(got, []string{string(want)}) {
		c.t.Fatalf("%v has sent %v, want one %s", c.leader, got, want)
	}
}

// treeOf leaves out the config, in which each member has relays of its own.
func (c *trio) treeOf(m *harness.Member) harness.Tree {
	c.t.Helper()
	tree := harness.DumpMember(c.t, m)
	delete(tree, "/zookeeper/config")
	return tree
}

func (c *trio) requireEqualTrees() {
	c.t.Helper()
	c.network.Heal()
	if diff := c.treeOf(c.leader).Diff(c.treeOf(c.late)); diff != "" {
		c.t.Fatalf("%.2000s", diff)
	}
	c.late.RequireNoDigestMismatch()
}

func (c *trio) awaitReadiness(pattern string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if body := c.late.Get("/readyz").Body; !regexp.MustCompile(pattern).MatchString(body) {
			return fmt.Errorf("/readyz says %q", body)
		}
		return nil
	})
}

// slowSnapshot has a snapshot take longer than initLimit, while more is written than a leader keeps in memory.
func (c *trio) slowSnapshot() {
	const treeBytes = 12 * mib
	c.fill(treeBytes)
	c.late.Kill()
	c.outrun(treeBytes)
	c.network.Slow(c.late, network.Slowness{BytesPerSecond: 3 * mib})
	stop := c.keepWriting(mib/8, 100*time.Millisecond)
	c.rejoin(harness.Snap)
	stop()
	c.requireEqualTrees()
}
