package bench

import (
	"fmt"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	"github.com/troupe/troupe/e2e/testkit/logins"
	"github.com/troupe/troupe/e2e/testkit/secure"
	"github.com/troupe/troupe/internal/security/certs/certstest"
)

func TestMain(m *testing.M) { harness.Main(m) }

func standalone(t *testing.T, options harness.Options) *harness.Member {
	t.Parallel()
	return harness.Start(t, options, harness.Troupe).Members[0]
}

func TestScenariosAndALostLeader(t *testing.T) {
	t.Parallel()
	e := harness.Start(t, harness.Options{}, harness.Troupe, harness.Troupe, harness.Troupe)
	EveryScenario(t, e.ConnectString(), nil)
	EveryProfile(t, e.ConnectString())

	job := Start(t, e.ConnectString(), nil, "--duration 1h --rate 300 --mix create=2,delete,get")
	job.WaitLog("measuring")
	e.Leader().Kill()
	harness.Eventually(t, func() error {
		// The three of the job, and the one that asks on each member.
		if a, b := e.Leader().Field("srvr", "Connections:"), e.Followers()[0].Field("srvr", "Connections:"); a+b != "23" && a+b != "32" {
			return fmt.Errorf("the members have %s and %s connections", a, b)
		}
		return nil
	})
	job.Signal(syscall.SIGINT)
	if result := job.Result(1, "interrupted"); result.Reconnects == 0 || result.Failed() != result.Errors["ConnectionLoss"]+result.Errors["NoNode"] {
		t.Errorf("%+v", result)
	}
	RequireClean(t, e.Leader())
}

func TestCtrlCInAFillCleansUp(t *testing.T) {
	m := standalone(t, harness.Options{})
	job := Start(t, m.Address, nil, "fill --keys 100000000 --children 1000000 --depth 1")
	job.WaitLog("measuring")
	job.Signal(syscall.SIGINT)
	if result := job.Result(1, "interrupted"); !result.Interrupted || result.Measurements[0].Count == 0 {
		t.Errorf("%+v", result)
	}
	RequireClean(t, m)
}

func TestKeptNodesAreWhatWasAskedFor(t *testing.T) {
	m := standalone(t, harness.Options{})
	Start(t, m.Address+"/app", nil, "fill").Expect(1, "NoNode")
	client := harness.Connect(t, harness.Patience, m)
	harness.Create(t, client, "/app", "", 0)
	table := Start(t, m.Address+"/app", nil, "fill --keep --keys 23 --value-bytes 7 --json=false").Expect(0, "")
	keys := 0
	for path, node := range harness.Dump(t, client) {
		if strings.HasPrefix(path, "/app/troupe-bench-") && len(node.Data) == 7 {
			keys++
		}
	}
	if keys != 23 || !strings.Contains(table, "create     23") || !strings.Contains(table, "kept below /app/") {
		t.Errorf("%d keys, and:\n%s", keys, table)
	}
}

func TestFlagsAreHonouredOrRefused(t *testing.T) {
	m := standalone(t, harness.Options{})
	paced := Start(t, m.Address, nil, "fill --keys 50 --children 50 --rate 100")
	// A busy machine may miss the rate.
	if filled := paced.Result(paced.Wait(), "").Measurements[0]; filled.Count != 50 || filled.Seconds < 0.45 {
		t.Errorf("50 nodes at 100 a second: %+v", filled)
	}
	for _, args := range []string{"sessions --rate 5", "watches --duration 1s", "reconnect --keep", "fill --mix get", "lock --depth 2", "--rounds 2"} {
		Start(t, m.Address, nil, args).Expect(1, "has no use for --")
	}
	if s := Start(t, m.Address, nil, "Large-Reads --mix exists").Result(0, "").Settings; s.ValueBytes != 64<<10 || s.Mix != "exists" {
		t.Errorf("a flag over a profile gives %+v", s)
	}
	Start(t, m.Address, nil, "fill --keep --keys 1 --path-bytes 100 --name-bytes 16").Expect(0, "")
	for path, node := range harness.DumpMember(t, m) {
		if len(node.Data) == 100 && (len(path) != 100 || !strings.HasSuffix(path, "/k000000000000000")) {
			t.Errorf("the key is %s", path)
		}
	}
}

func TestAMissedRateOrLatencyFails(t *testing.T) {
	m := standalone(t, harness.Options{})
	if table := Start(t, m.Address, nil, "--mix set --depth 1 --rate 10000000 --duration 300ms --json=false").Expect(1, "was missed"); !strings.Contains(table, "was missed") {
		t.Errorf("the result does not say so:\n%s", table)
	}
	Start(t, m.Address, nil, "fill --max-p99 1ns").Expect(1, "above --max-p99")
	Start(t, m.Address, nil, "fill --max-p99 1h").Expect(0, "")
}

func TestAFailedMultiIsAnError(t *testing.T) {
	m := standalone(t, harness.Options{})
	job := Start(t, m.Address, nil, "--mix multi --keys 1 --rate 200 --duration 1h")
	job.WaitLog("measuring")
	client := harness.Connect(t, harness.Patience, m)
	names, _, err := client.Children("/")
	harness.Check(t, err)
	for _, name := range names {
		if name != "zookeeper" {
			harness.Check(t, client.Delete("/"+name+"/p0/k0", -1))
		}
	}
	deleted := m.Field("srvr", "Zxid:")
	harness.Eventually(t, func() error {
		if m.Field("srvr", "Zxid:") == deleted {
			return fmt.Errorf("no multi after %s", deleted)
		}
		return nil
	})
	job.Signal(syscall.SIGINT)
	if result := job.Result(1, "requests failed"); result.Errors["NoNode"] == 0 {
		t.Errorf("%+v", result)
	}
	RequireClean(t, m)
}

func TestIdleSessionsOutliveTheirTimeout(t *testing.T) {
	m := standalone(t, harness.Options{})
	result := Start(t, m.Address, nil, "sessions --timeout 3s --duration 4s").Result(0, "holding sessions")
	if alive, _ := result.Find("exists"); alive.Count != 3 {
		t.Errorf("%+v", result)
	}
}

func TestLargeValuesAndLimits(t *testing.T) {
	m := standalone(t, harness.Options{Config: []string{"maxClientCnxns=10"}})
	// Both directions fill up at once, which would stop a client that does not read while it writes.
	Start(t, m.Address, nil, "--connections 1 --keys 2 --depth 40 --value-bytes 500000 --mix get,set").Expect(0, "")
	Start(t, m.Address, nil, "--keys 2 --value-bytes 2000000").Expect(1, "jute.maxbuffer")
	RequireClean(t, m)
	Start(t, m.Address, nil, "--connections 20").Expect(1, "maxClientCnxns")
	Start(t, harness.Address(harness.ClaimPort(t)), nil, "").Expect(1, "connection refused")

	limited := exec.Command("sh", "-c", `ulimit -n 64 && exec "$0" bench --connections 100 --servers "$1"`, harness.Command(t).Path, m.Address)
	(&Job{t: t, Process: harness.Spawn(t, "limited", limited)}).Expect(1, "the limit is 64")
}

func TestOverTLS(t *testing.T) {
	t.Parallel()
	s := secure.NewServer(t, harness.Troupe)
	s.Restart()
	flags := func(root *certstest.Holder) []string {
		return append(secure.Stores("-Dzookeeper.ssl.", s.Root.Issue("client"), root), "-Dzookeeper.client.secure=true")
	}
	EveryScenario(t, s.SecureAddress, flags(s.Root))
	Start(t, s.SecureAddress, flags(certstest.Authority(t, "other")), "").Expect(1, "unknown authority")
}

func TestWithDigest(t *testing.T) {
	m := standalone(t, harness.Options{
		Config: []string{logins.Provider, "sessionRequireClientSASLAuth=true"}, JVMFlags: []string{logins.Flag(t, logins.Users("Server", "ann:right"))},
	})
	login := func(password string) string { return logins.Flag(t, logins.Password("Client", "ann", password)) }
	EveryScenario(t, m.Address, []string{login("right")})
	file := logins.Write(t, strings.TrimPrefix(login("right"), "-D")+"\r\n")
	Start(t, m.Address, nil, "fill --client-configuration "+file).Expect(0, "")
	Start(t, m.Address, []string{login("wrong")}, "").Expect(1, "cannot log in")
	Start(t, m.Address, nil, "").Expect(1, "failed to authenticate")
}
