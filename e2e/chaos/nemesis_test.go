package chaos

import (
	"fmt"
	"math/rand/v2"
	"syscall"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/network"
	"github.com/troupe/troupe/e2e/testkit/workload"
)

// maxFaultLength is above a round's syncLimit, and above its leaderTimeout plus a session's timeout.
const maxFaultLength = 2 * time.Second

// nemesis brings faults about, and undoes them.
type nemesis struct {
	t        *testing.T
	random   *rand.Rand
	ensemble *harness.Ensemble
	voters   []*harness.Member
	network  *network.Network
	load     *workload.Load
	// handOvers are the commands that may still be running.
	handOvers []*harness.Process
}

// fault is done to a target. bystander is another voter.
type fault struct {
	name string
	do   func(target, bystander *harness.Member)
}

// faults lists those that the leader gets once in each round. Any can also hit a random member on top.
func (n *nemesis) faults() []fault {
	return []fault{
		{"kill -9", func(m, _ *harness.Member) { m.Kill() }},
		{"kill -9 and start at once", func(m, _ *harness.Member) { m.Kill(); m.Start() }},
		{"kill -9 all, with", func(_, _ *harness.Member) { n.ensemble.KillAll() }},
		{"SIGSTOP", func(m, _ *harness.Member) { m.Process.Signal(syscall.SIGSTOP) }},
		{"isolate", func(m, _ *harness.Member) { n.network.Isolate(m) }},
		{"isolate with the bystander", func(m, b *harness.Member) { n.network.Isolate(m, b) }},
		{"cut the bystander's link to", n.network.Cut},
		{"cut the bystander's way to", func(m, b *harness.Member) { n.network.CutOneWay(b, m) }},
		{"mute", func(m, _ *harness.Member) { n.network.Mute(m) }},
		{"deafen", func(m, _ *harness.Member) { n.network.Deafen(m) }},
		{"isolate the bystander, under", func(_, b *harness.Member) { n.network.Isolate(b) }},
		{"mute the bystander, under", func(_, b *harness.Member) { n.network.Mute(b) }},
		{"reset the bystander's connections, under", func(_, b *harness.Member) { n.network.Reset(b) }},
		{"hang the disk of", func(m, _ *harness.Member) { m.Disk.Hang() }},
		{"slow the links of", func(m, _ *harness.Member) {
			n.network.Slow(m, network.Slowness{Delay: n.upTo(100 * time.Millisecond), BytesPerSecond: 50_000})
		}},
		{"block a port of the bystander, and reset the connections of", n.blockPort},
		{"hand over to the bystander, from", n.handOver},
		{"SIGTERM", func(m, _ *harness.Member) {
			m.Process.Signal(syscall.SIGCONT)
			m.Disk.Recover()
			if code := m.Terminate(); code != 0 {
				n.t.Errorf("%v ended with code %d", m, code)
			}
		}},
	}
}

func (n *nemesis) playAll() {
	faults := n.faults()
	for _, i := range n.random.Perm(len(faults)) {
		leader := n.ensemble.Leader()
		n.load.Rush()
		n.strike(faults[i], leader)
		// The second fault tends to land in the election or the catch-up that the first has caused.
		second, target, delay := faults[n.random.IntN(len(faults))], n.pick(n.ensemble.Members), n.upTo(n.upTo(maxFaultLength/2)+1)
		if n.random.IntN(2) == 0 {
			time.Sleep(delay)
			n.strike(second, target)
		}
		time.Sleep(max(n.upTo(maxFaultLength), n.upTo(maxFaultLength)))
		n.heal()
		n.load.Advance()
	}
}

// blockPort also breaks the target's links, so that the members have to dial.
func (n *nemesis) blockPort(target, bystander *harness.Member) {
	ports, blocks := []network.Port{network.QuorumPort, network.ElectionPort}, []network.Block{network.Refuse, network.Drop}
	n.network.BlockPort(bystander, ports[n.random.IntN(len(ports))], blocks[n.random.IntN(len(blocks))])
	n.network.Reset(target)
}

// handOver does not wait, so that a second fault can hit it. For that reason it may also fail.
func (n *nemesis) handOver(via, successor *harness.Member) {
	command := harness.Command(n.t, "handover", via.ConfigPath, "--to", fmt.Sprint(successor.ID))
	n.handOvers = append(n.handOvers, harness.Spawn(n.t, "troupe handover", command))
}

// strike leaves a member alone that is down.
func (n *nemesis) strike(f fault, target *harness.Member) {
	bystander := n.pick(network.Others(n.voters, target))
	if !target.Process.Exited() {
		n.t.Logf("%s %s %v; the bystander is %d", time.Now().Format(workload.TimeFormat), f.name, target, bystander.ID)
		f.do(target, bystander)
	}
}

func (n *nemesis) heal() {
	n.t.Logf("%s heal", time.Now().Format(workload.TimeFormat))
	n.network.Heal()
	for _, m := range n.ensemble.Members {
		m.Disk.Recover()
	}
	for _, m := range n.ensemble.Running() {
		m.Process.Signal(syscall.SIGCONT)
	}
	n.ensemble.StartAll()
	for _, command := range n.handOvers {
		command.Wait()
	}
	n.handOvers = nil
}

func (n *nemesis) pick(members []*harness.Member) *harness.Member {
	return members[n.random.IntN(len(members))]
}

func (n *nemesis) upTo(limit time.Duration) time.Duration {
	return time.Duration(n.random.Int64N(int64(limit)))
}
