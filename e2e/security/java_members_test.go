//go:build compat

package security

import (
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/kdc"
	"github.com/troupe/troupe/e2e/testkit/logins"
)

// mechanism is the flags of a member with good credentials and of one with bad ones, and how troupe
// and Java word their refusal of those.
type mechanism struct {
	good, bad            []string
	refusal, javaRefusal string
}

// play has Java lead and then troupe. Under each leader, a member of the other kind is kept out
// without credentials and with bad ones, and let in with good ones.
func (m mechanism) play(t *testing.T, java harness.Kind) *harness.Ensemble {
	e := harness.New(t, harness.Options{Config: logins.Quorum(true, true, true), JVMFlags: m.good}, harness.Troupe, java, harness.Troupe)
	first, second, third := e.Members[0], e.Members[1], e.Members[2]
	join := func(joiner *harness.Member, withoutLogin, badLogin string) {
		leader := e.Leader()
		if (leader.Kind == harness.Troupe) == (joiner.Kind == harness.Troupe) {
			t.Fatalf("%v leads", leader)
		}
		// The judge is of the leader's kind, and has a lower id, so that it is the joiner who dials.
		judge := first
		if joiner == third {
			judge = second
		}
		logins.Configure(t, joiner, logins.Quorum(false, false, false)...)
		logins.RequireKeptOut(t, joiner, judge, withoutLogin)
		logins.Configure(t, joiner, logins.Quorum(true, true, true)...)
		joiner.JVMFlags = m.bad
		logins.RequireKeptOut(t, joiner, judge, badLogin)
		joiner.JVMFlags = m.good
		joiner.Restart()
		client := harness.Connect(t, harness.Patience, joiner)
		harness.Create(t, client, "/by-"+string(joiner.Kind), "", 0)
		client.Close()
		harness.EqualTrees(t, e.Members...)
	}
	first.Start()
	second.Start()
	join(third, "Learner not trying to authenticate", m.javaRefusal)
	first.Restart() // It logs one mistake of one host only every ten minutes, and has seen these already.
	first.WaitServing()
	second.Kill()
	join(second, "does not use SASL", m.refusal)
	return e
}

func TestMixedEnsembleWithDigest(t *testing.T) {
	flags := func(password string) []string {
		return []string{logins.AllowDigest, logins.Flag(t, logins.Users("QuorumServer", "zk:right"), logins.Password("QuorumLearner", "zk", password))}
	}
	for _, java := range []harness.Kind{harness.Java39, harness.Java38} {
		t.Run(string(java), func(t *testing.T) {
			mechanism{flags("right"), flags("wrong"), "wrong password", "Mismatched response"}.play(t, java)
		})
	}
}

func TestMixedEnsembleWithKerberos(t *testing.T) {
	const member, stranger = "zkquorum/127.0.0.1@" + home, "zkquorum/elsewhere@" + home
	k := kdc.Start(t, home)
	keys := k.Add(member, "keys")
	k.Add(stranger, "keys")
	flags := func(learner string) []string {
		return []string{k.Flag(), logins.Flag(t, logins.Keytab("QuorumServer", member, keys), logins.Keytab("QuorumLearner", learner, keys))}
	}
	e := mechanism{flags(member), flags(stranger), "does not name the host", "is not authorized to connect"}.play(t, harness.Java39)

	// The tickets that members hold carry them through an election.
	k.Process.Kill()
	e.Leader().Kill()
	harness.Create(t, harness.Connect(t, harness.Patience, e.Leader()), "/without-kdc", "", 0)
	harness.EqualTrees(t, e.Running()...)
}
