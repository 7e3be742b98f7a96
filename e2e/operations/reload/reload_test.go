package reload

import (
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/e2e/testkit/secure"
	"github.com/troupe/troupe/internal/security/certs/certstest"
)

// editable is a server whose zoo.cfg a test replaces by its first text and some more lines.
type editable struct {
	*secure.Server
	original string
}

func startEditable(t *testing.T, lines ...string) editable {
	s := secure.NewServer(t, harness.Troupe, lines...)
	s.Start()
	s.WaitServing()
	waitForSocket(t, s.ConfigPath)
	return editable{s, harness.FileText(t, s.ConfigPath)}
}

func (e editable) write(t *testing.T, lines ...string) {
	harness.Check(t, os.WriteFile(e.ConfigPath, []byte(e.original+strings.Join(lines, "\n")+"\n"), 0o600))
}

func (e editable) reload(t *testing.T, wantCode int, lines ...string) string {
	t.Helper()
	e.write(t, lines...)
	return run(t, wantCode, "reload", e.ConfigPath)
}

func (e editable) shownName(t *testing.T) string {
	conn, err := tls.Dial("tcp", e.SecureAddress, e.Root.ClientConfig(e.Root.Issue("client")))
	harness.Check(t, err)
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestReload(t *testing.T) {
	t.Parallel()
	// The server would otherwise find a new certificate by itself, within a second.
	e := startEditable(t, "audit.enable=true", "client.certReload=false")
	// This connection must outlive every reload.
	old := raw.Open(t, e.Address, raw.Lasting())
	old.Must(raw.CreateAs(raw.OpCreate, "/locked", "", []raw.ACL{{Perms: 31, Scheme: "digest", ID: raw.Digest("lost:password")}}, raw.Plain))

	t.Run("connection limits", func(t *testing.T) {
		for key, refusal := range map[string]string{"maxClientCnxns": "max_client_cnxns", "maxCnxns": "max_cnxns"} {
			contains(t, e.reload(t, 0, key+"=1"), "Applied:", key+`: "0" to "1"`)
			if answer, _ := harness.Word(e.Address, "ruok"); answer != "" {
				t.Errorf("under %s=1 a second connection got %q", key, answer)
			}
			e.Process.WaitLog(`"reason":"` + refusal)
		}
		contains(t, e.reload(t, 0), "Applied:")
		contains(t, e.Word("ruok"), "imok")
	})
	t.Run("the values in effect are shown", func(t *testing.T) {
		printed := e.reload(t, 0, "maxClientCnxns=77", "minSessionTimeout=5000", "maxSessionTimeout=6000", "tickTime=300", "noSuchKey=1")
		applied, restart, _ := strings.Cut(printed, "Needs a restart:")
		contains(t, applied, "maxClientCnxns", "minSessionTimeout", "maxSessionTimeout", "warning: "+e.ConfigPath+": noSuchKey")
		contains(t, restart, `tickTime: "200" to "300"`)
		contains(t, e.Word("conf"), "tickTime=200\nmaxClientCnxns=77\nminSessionTimeout=5000\nmaxSessionTimeout=6000\n")
		contains(t, strings.ReplaceAll(e.Get("/commands/conf").Body, " ", ""), `"max_client_cnxns":77`, `"tick_time":200`)
		for asked, want := range map[int32]int32{1: 5000, 99000: 6000} {
			if got := raw.Open(t, e.Address, raw.Hello{TimeoutMillis: asked}).TimeoutMillis; got != want {
				t.Errorf("a client that asks for %d ms is granted %d, want %d", asked, got, want)
			}
		}
		contains(t, run(t, 0, "reload", e.ConfigPath), "Needs a restart:\n  tickTime")
	})
	t.Run("the whitelist, by SIGHUP", func(t *testing.T) {
		e.write(t, "4lw.commands.whitelist=conf")
		e.Process.Signal(syscall.SIGHUP)
		e.Process.WaitLog(`4lw.commands.whitelist: \"*\" to \"conf\"`)
		contains(t, e.Word("ruok"), "not in the whitelist")
	})
	t.Run("a bad file changes nothing", func(t *testing.T) {
		e.reload(t, 0)
		expired := e.Root.Issue("expired", certstest.Loopback, certstest.Expired).KeyStore()
		for line, cause := range map[string]string{
			"logLevel=loud": "is no level", "tickTime=soon": "tickTime", "dataDir=": "dataDir",
			"ssl.keyStore.location=/no/such/file": "no such file", "ssl.keyStore.location=" + expired: "none of its certificates is valid now",
		} {
			contains(t, e.reload(t, 2, "maxClientCnxns=33", line), "nothing was changed", cause)
			refusals := strings.Count(e.Log(), "the reload was refused")
			e.Process.Signal(syscall.SIGHUP)
			waitCount(t, e.Log, "the reload was refused", refusals+1)
			contains(t, e.Word("conf"), "maxClientCnxns=0\n")
		}
		contains(t, e.reload(t, 0), "No setting has changed.")
	})
	t.Run("the log level", func(t *testing.T) {
		const debugLine = "a four-letter word was answered"
		lacks(t, e.Log(), debugLine)
		e.reload(t, 0, "logLevel=DEBUG")
		e.Word("ruok")
		e.Process.WaitLog(debugLine)
		e.reload(t, 0, "logLevel=error")
		before := len(e.Log())
		e.reload(t, 0, "logLevel=error", "tickTime=300")
		old.Must(raw.Create("/audited", "", raw.Plain))
		e.Process.WaitLog(`"znode":"/audited"`)
		lacks(t, e.Log()[before:], "reloaded", "need a restart")
		e.reload(t, 0)
		contains(t, e.Log()[before:], "reloaded")
	})
	t.Run("a super user", func(t *testing.T) {
		readAsSuper := func(want raw.Code) {
			c := raw.Open(t, e.Address, raw.Lasting())
			c.Must(raw.Auth("digest", "super:secret"))
			c.Expect(want, raw.Look(raw.OpGetData, "/locked"))
		}
		digest := raw.Digest("super:secret")
		printed := e.reload(t, 0, "DigestAuthenticationProvider.superDigest="+digest)
		contains(t, printed, "superDigest")
		lacks(t, printed+e.Log(), strings.TrimPrefix(digest, "super:"))
		readAsSuper(raw.OK)
		e.reload(t, 0)
		readAsSuper(raw.NoAuth)
	})
	t.Run("the admin port", func(t *testing.T) {
		fetchSessions := func() int { return e.Get("/dashboard/api/sessions", "Host", "zk.test").Status }
		before := fetchSessions()
		e.reload(t, 0, "dashboard.allowedHosts=zk.test", "admin.snapshot.enabled=false", "metricsProvider.exportJvmInfo=false")
		if after := fetchSessions(); before != http.StatusForbidden || after != http.StatusOK {
			t.Errorf("the dashboard answered %d before its host was allowed, and %d after", before, after)
		}
		contains(t, e.Get("/commands/snapshot", "Authorization", "digest lost:password").Body, "admin.snapshot.enabled")
	})
	t.Run("certificates", func(t *testing.T) {
		e.reload(t, 0)
		certstest.Replace(t, e.KeyStore, e.Root.Issue("renewed", certstest.Loopback).PEM())
		contains(t, e.shownName(t), "server")
		contains(t, e.reload(t, 0), "ssl.keyStore (new certificates)")
		contains(t, e.shownName(t), "renewed")

		// A second line with the key would put a warning ahead of the JSON.
		moved := strings.ReplaceAll(e.original, e.KeyStore, e.Root.Issue("moved", certstest.Loopback).KeyStore())
		harness.Check(t, os.WriteFile(e.ConfigPath, []byte(moved), 0o600))
		var result struct{ Applied []struct{ Key string } }
		harness.Check(t, json.Unmarshal([]byte(run(t, 0, "reload", "--json", e.ConfigPath)), &result))
		contains(t, fmt.Sprint(result.Applied), "[{ssl.keyStore.location} {ssl.keyStore}]")
		contains(t, e.shownName(t), "moved")
	})
	old.Must(raw.Look(raw.OpExists, "/"))
	if code := e.Terminate(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	contains(t, run(t, 1, "reload", e.ConfigPath), "no troupe server is running")
}

func TestAnEnsembleWithReconfig(t *testing.T) {
	t.Parallel()
	e := harness.StartThree(t, harness.Options{Config: []string{"reconfigEnabled=true", "skipACL=yes"}})
	leader, followers := e.Leader(), e.Followers()
	shell := func(t *testing.T, wantCode int, m *harness.Member, args ...string) string {
		return run(t, wantCode, append([]string{"cli", "-server", m.Address, "reconfig"}, args...)...)
	}

	t.Run("the reason for a refusal reaches the operator", func(t *testing.T) {
		const reason = "one voter is allowed only with standaloneEnabled=false"
		both := fmt.Sprint(followers[0].ID, ",", followers[1].ID)
		for _, m := range []*harness.Member{followers[0], leader} {
			contains(t, shell(t, 1, m, "-remove", both), "Arguments are not valid", reason)
			contains(t, m.Log(), reason)
			// This client does not ask for the reason, and fails on any byte that Java would not send.
			raw.Open(t, m.Address, raw.Lasting()).Expect(raw.BadArguments, raw.Reconfig(both))
		}
		lacks(t, followers[1].Log(), reason)
		port := harness.ClaimPort(t, 1, 2, 3, 4, 5)
		absent := fmt.Sprintf("server.8=%s:%d;%d,server.9=%s:%d;%d", harness.Address(port), port+1, port+2, harness.Address(port+3), port+4, port+5)
		contains(t, shell(t, 1, followers[0], "-add", absent, "-remove", fmt.Sprint(followers[1].ID)), "No quorum of new config", "its voters [8 9] are down")
	})
	t.Run("what a reconfig has written needs no restart", func(t *testing.T) {
		m, port := followers[0], harness.ClaimPort(t)
		waitForSocket(t, m.ConfigPath)
		contains(t, run(t, 0, "reload", m.ConfigPath), "No setting has changed.")
		shell(t, 0, leader, "-add", fmt.Sprintf("server.%d=%s:%d;%s", m.ID, harness.Address(m.Port+1), m.Port+2, harness.Address(port)))
		harness.Eventually(t, func() error {
			_, err := harness.Word(harness.Address(port), "ruok")
			if err == nil && strings.Contains(harness.FileText(t, m.ConfigPath), "clientPort=") {
				return fmt.Errorf("%v has not rewritten its zoo.cfg", m)
			}
			return err
		})
		contains(t, run(t, 0, "reload", m.ConfigPath), "No setting has changed.")
	})
}
