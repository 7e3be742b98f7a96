package configs

import (
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/wire"
)

const (
	standalone = "dataDir=data\nclientPort=2181\n"
	limits     = "dataDir=data\ninitLimit=10\nsyncLimit=5\n"
	servers    = "server.1=a:2888:3888;2181\nserver.2=b:2888:3888;2181\nserver.3=c:2888:3888;2181\n"
	ensemble   = limits + servers
)

// install is the files and flags of a server. An empty myid or dynamic means no such file.
type install struct{ cfg, myid, dynamic, flags string }

func (in install) load(t *testing.T) (Config, []string, error) {
	t.Helper()
	t.Chdir(t.TempDir())
	if err := os.Mkdir("data", 0o700); err != nil {
		t.Fatal(err)
	}
	for path, text := range map[string]string{"zoo.cfg": in.cfg, "data/myid": in.myid, "zoo.cfg.dynamic.1f": in.dynamic} {
		if text == "" {
			continue
		}
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return Load("zoo.cfg", in.flags)
}

// clean loads an install that deserves no error and no warning.
func (in install) clean(t *testing.T) Config {
	t.Helper()
	c, warnings, err := in.load(t)
	if err != nil || len(warnings) > 0 {
		t.Fatalf("%+v: %v, warnings %q", in, err, warnings)
	}
	return c
}

// withLines is a file in which lines take the place of those that have the same keys.
func withLines(cfg, lines string) (edited string) {
	for line := range strings.Lines(cfg) {
		if key, _, _ := strings.Cut(line, "="); !strings.Contains("\n"+lines, "\n"+key+"=") {
			edited += line
		}
	}
	return edited + lines
}

func same[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("\ngot  %+v\nwant %+v", got, want)
	}
}

func sample(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestStandaloneSampleIsTheDefault(t *testing.T) {
	want := Default()
	want.File = "zoo.cfg"
	want.Admin.Enabled = true
	want.Metrics.Host = ""
	same(t, install{cfg: sample(t, "standalone.cfg")}.clean(t), want)
}

func TestEnsembleSample(t *testing.T) {
	cfg := strings.ReplaceAll(sample(t, "ensemble.cfg"), "/var/lib/troupe", "data")
	c := install{cfg: cfg, myid: "2\n"}.clean(t)
	own, _ := c.Members.Find(c.ID)
	same(t, []any{len(c.Members), own.ElectionAddress(), c.ClientHost, c.ClientPort}, []any{3, "zk2.example.com:3888", "", 2181})
}

func TestKeysLeftOut(t *testing.T) {
	same(t, install{cfg: standalone}.clean(t), Config{
		File: "zoo.cfg", StandaloneEnabled: true,
		DataDir: "data", ClientPort: 2181, TickTime: 3 * time.Second, InitLimit: 10, SyncLimit: 5, LeaderTimeout: 1500 * time.Millisecond,
		VerifyInterval: time.Hour, SlowRequestThreshold: 500 * time.Millisecond,
		MaxClientCnxns: 60, MaxFrameBytes: 1048575, Purge: true, RetainSnapshots: 3, HistoryKeep: 24 * time.Hour, FourLetterWords: []string{"srvr"},
		ContainerCheckInterval: time.Minute, ContainerMaxPerMinute: 10000,
		Backup: defaultBackup(), Admin: defaultAdmin(), Metrics: defaultMetrics(), SecureClientPort: NoPort, TLS: defaultTLS(),
	})
}

func everyKey() install {
	return install{
		cfg: `dataDir=data
dataLogDir=/logs/${HOME}/données
clientPortAddress=[::1]
clientPort=2000
clientPortListenBacklog=11
tickTime=100
initLimit=12
syncLimit=013
minSessionTimeout=140
maxSessionTimeout=150
slowRequestThreshold=160
maxClientCnxns=16
maxCnxns=17
memoryLimit=1.5g
clientMemoryLimit=25 MB
snapCount=18
verifyInterval=21
logLevel=Debug
backup.dir=/backups
backup.interval=25m
backup.count=26
autopurge.purgeInterval=19
autopurge.snapRetainCount=20
history.keep=2d
history.maxSize=3GiB
4lw.commands.whitelist=ruok, mntr,
skipACL=yes
DigestAuthenticationProvider.superDigest=super:aGFzaA==
extendedTypesEnabled=true
enforceQuota=TRUE
localSessionsEnabled=true
localSessionsUpgradingEnabled=true
quorumListenOnAllIPs=true
server.10=[2001:db8::1]:1:2:participant;[::]:3
server.0=a:4:5
server.2=b:6:7:PARTICIPANT;inner:8
server.3=c:9:10:observer;11
group.1=10:0
group.2=2
weight.0=3
weight.2=0
weight.10=1
reconfigEnabled=true
standaloneEnabled=false
observerMasterPort=24
`,
		myid: "0",
		flags: "-Xmx1g -Djute.maxbuffer=0x400000 -Dreadonlymode.enabled=true -Dznode.container.checkIntervalMs=21 " +
			"-Dznode.container.maxPerMinute=22\n-Dznode.container.maxNeverUsedIntervalMs=23 -Dfile.encoding=UTF-8 -Dzookeeper.log.dir=/x",
	}
}

func TestEveryKey(t *testing.T) {
	got := everyKey().clean(t)
	const ms = time.Millisecond
	same(t, got, Config{
		DataDir: "data", DataLogDir: "/logs/${HOME}/données", ClientHost: "::1", ClientPort: 2000, ListenBacklog: 11,
		TickTime: 100 * ms, InitLimit: 12, SyncLimit: 13, LeaderTimeout: 1500 * ms, MinSessionTimeout: 140 * ms, MaxSessionTimeout: 150 * ms,
		SlowRequestThreshold: 160 * ms,
		MaxClientCnxns:       16, MaxCnxns: 17, MaxFrameBytes: 4 << 20, MemoryLimit: 1536 << 20, ClientMemoryLimit: 25 << 20,
		Members: membership.Ensemble{
			{ID: 0, Host: "a", QuorumPort: 4, ElectionPort: 5},
			{ID: 2, Host: "b", QuorumPort: 6, ElectionPort: 7, ClientHost: "inner", ClientPort: 8},
			{ID: 3, Host: "c", QuorumPort: 9, ElectionPort: 10, ClientHost: "0.0.0.0", ClientPort: 11, Observer: true},
			{ID: 10, Host: "2001:db8::1", QuorumPort: 1, ElectionPort: 2, ClientHost: "::", ClientPort: 3},
		},
		Hierarchy: membership.Hierarchy{
			Groups:  map[membership.GroupID][]wire.ServerID{1: {0, 10}, 2: {2}},
			Weights: map[wire.ServerID]int64{0: 3, 2: 0, 10: 1},
		},
		File: "zoo.cfg", QuorumListenOnAllIPs: true, ReconfigEnabled: true, ObserverMasterPort: 24,

		SnapCount: 18, VerifyInterval: 21 * ms, Purge: true, PurgeInterval: 19 * time.Hour, RetainSnapshots: 20,
		HistoryKeep: 48 * time.Hour, HistoryMaxSize: 3 << 30, LogLevel: "debug",
		FourLetterWords: []string{"ruok", "mntr"},
		SkipACL:         true, SuperDigest: "super:aGFzaA==", ExtendedTypes: true, EnforceQuota: true,
		ContainerCheckInterval: 21 * ms, ContainerMaxPerMinute: 22, ContainerMaxNeverUsed: 23 * ms,
		LocalSessions: true, LocalSessionsUpgrading: true, ReadOnlyMode: true,
		Backup: Backup{"/backups", 25 * time.Minute, 26}, Admin: defaultAdmin(), Metrics: defaultMetrics(), SecureClientPort: NoPort, TLS: defaultTLS(),
	})
}

func TestValuesThatMeanOffOrDefault(t *testing.T) {
	want := install{cfg: standalone}.clean(t)
	want.Purge = false
	want.HistoryKeep = 0
	want.MaxClientCnxns = 0
	same(t, install{cfg: standalone + "autopurge.purgeInterval=0\nminSessionTimeout=-1\nmaxSessionTimeout=-1\n" +
		"clientPortListenBacklog=-1\nmaxClientCnxns=0\nclientPortAddress=0.0.0.0\nsslQuorum=false\nelectionAlg=3\n" +
		"peerType=participant\nforceSync=yes\nreconfigEnabled=false\nadmin.enableServer=true\ndatadir.autocreate=true\n",
	}.clean(t), want)
}

func TestFileBeatsFlagsAndTheLastFlagWins(t *testing.T) {
	c, _, err := install{
		cfg:   standalone + "snapCount=5\nsnapCount=6\naudit.enable=false\n",
		flags: "-Dzookeeper.snapCount=7 -Dzookeeper.maxCnxns=8 -Dzookeeper.maxCnxns=9 -Dzookeeper.audit.enable=true -DskipACL=yes",
	}.load(t)
	same(t, []any{c.SnapCount, c.MaxCnxns, c.SkipACL, err}, []any{6, 9, false, nil})
}

func TestSameMeaningInOtherForms(t *testing.T) {
	want := install{cfg: ensemble, myid: "2"}.clean(t)
	replace := func(pairs ...string) install {
		return install{cfg: strings.NewReplacer(pairs...).Replace(ensemble), myid: "2"}
	}
	for name, in := range map[string]install{
		"CRLF":           replace("\n", "\r\n"),
		"BOM":            replace("dataDir", "\uFEFFdataDir"),
		"joined files":   replace("server.1", "\uFEFFserver.1", "server.3", "\u200Bserver.3"),
		"repeated lines": {cfg: ensemble + servers, myid: "2"},
		"blanks":         replace("=", " \t= ", "\n", " \t\n\n  ", ";", " ; "),
		"colons":         replace("=", ": "),
		"comment lines":  replace("\n", "\n# größe 設定\n! caf\xe9\n"),
		"continued line": replace("3888;", "3888;\\\r\n    "),
		"Java's escapes": replace(":", `\:`),
		"agreeing port":  {cfg: ensemble + "clientPort=2181\nclientPortAddress=0.0.0.0", myid: "2"},
		"myid in blanks": {cfg: ensemble, myid: "\uFEFF 2 \r\n\r\n"},
	} {
		t.Run(name, func(t *testing.T) { same(t, in.clean(t), want) })
	}
	want.MembershipVersion = 0x1f
	same(t, install{cfg: limits + "dynamicConfigFile=zoo.cfg.dynamic.1f", dynamic: servers, myid: "2"}.clean(t), want)
}

func TestSingleServerLine(t *testing.T) {
	const line = "server.1=localhost:2888:3888;127.0.0.1:2000\n"
	c := install{cfg: "dataDir=data\n" + line}.clean(t)
	same(t, []any{len(c.Members), c.ClientHost, c.ClientPort}, []any{0, "127.0.0.1", 2000})
	c = install{cfg: limits + line + "standaloneEnabled=false", myid: "1"}.clean(t)
	same(t, []any{len(c.Members), int(c.ID), c.ClientPort}, []any{1, 1, 2000})
}

func TestLocateFindsAServerThatCouldNotStart(t *testing.T) {
	in := install{cfg: limits + "server.1=a:1:2;3\nserver.2=b:1:2;inner:4\nsslQuorum=true\ntickTime=x", myid: "2"}
	if _, _, err := in.load(t); err == nil {
		t.Fatal("the file is valid")
	}
	got, err := Locate("zoo.cfg")
	same(t, []any{got, err}, []any{Location{"data", "", "inner", 4, false}, nil})
	if _, err := Locate("absent.cfg"); !os.IsNotExist(err) {
		t.Errorf("got %v", err)
	}
}

func TestMissingFile(t *testing.T) {
	if _, _, err := (install{}).load(t); !os.IsNotExist(err) || !strings.Contains(err.Error(), "zoo.cfg") {
		t.Errorf("got %v", err)
	}
}
