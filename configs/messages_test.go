package configs

import (
	"fmt"
	"strings"
	"testing"
)

func alone(lines string) install { return install{cfg: standalone + lines} }

func member(lines string) install { return install{cfg: withLines(ensemble, lines), myid: "1"} }

func flagged(flags string) install { return install{cfg: standalone, flags: flags} }

// message is the error or warning expected for an install: it starts with the setting's origin, and holds a hint.
type message struct {
	install
	place, hint string
}

func (m message) matches(text string) bool {
	return strings.HasPrefix(text, m.place+": ") && strings.Contains(text, m.hint)
}

func TestErrorsNameThePlaceAndTheFix(t *testing.T) {
	const pointer = limits + "dynamicConfigFile=zoo.cfg.dynamic.1f\n"
	for _, m := range []message{
		{install{cfg: "clientPort=1"}, "zoo.cfg: dataDir", "add a line"},
		{install{cfg: "dataDir=data"}, "zoo.cfg: clientPort", "add clientPort=2181"},
		{install{cfg: "\xff\xfed\x00a\x00"}, "zoo.cfg", "save it as UTF-8"},
		{alone(`dataLogDir=C:\users`), "zoo.cfg: line 3", `a backslash as \\`},
		{alone("dataDir=data # fast disk"), "zoo.cfg: dataDir", "line of its own"},
		{alone("skipACL=yes # for now"), "zoo.cfg: skipACL", "line of its own"},
		{alone(`dataDir="data"`), "zoo.cfg: dataDir", "quotes"},
		{alone("dataLogDir=“logs”"), "zoo.cfg: dataLogDir", "quotes"},
		{alone(`dataLogDir=logs\new`), "zoo.cfg: dataLogDir", `a backslash as \\`},
		{alone("dataDir=caf\xe9"), "zoo.cfg: dataDir", "UTF-8"},
		{member("Server.4=d:1:2"), "zoo.cfg: Server.4", "as server.4"},
		{alone("datadir.autocreate=false"), "zoo.cfg: datadir.autocreate", "troupe initialize zoo.cfg"},
		{alone("tickTime=2s"), "zoo.cfg: tickTime", "whole number of milliseconds"},
		{alone("memoryLimit=80%"), "zoo.cfg: memoryLimit", "such as 512MiB"},
		{alone("memoryLimit=512"), "zoo.cfg: memoryLimit", "512B is too small; use 64MiB or more"},
		{alone("clientMemoryLimit=1m"), "zoo.cfg: clientMemoryLimit", "8MiB or more"},
		{alone("memoryLimit=1g\nclientMemoryLimit=1g"), "zoo.cfg: clientMemoryLimit", "leaves nothing of memoryLimit"},
		{flagged("-Dzookeeper.memoryLimit=1m"), "JVM flags: memoryLimit", "64MiB or more"},
		{alone("tickTime=0"), "zoo.cfg: tickTime", "1ms to"},
		{alone("autopurge.purgeInterval=9999999999"), "zoo.cfg: autopurge.purgeInterval", "hours"},
		{alone("clientPort="), "zoo.cfg: clientPort", "whole number"},
		{alone("clientPort=65536"), "zoo.cfg: clientPort", "0 to 65535"},
		{alone("clientPortAddress=a:2181"), "zoo.cfg: clientPortAddress", "just a name"},
		{alone("minSessionTimeout=0"), "zoo.cfg: minSessionTimeout", "-1 for the default"},
		{alone("maxSessionTimeout=5000"), "zoo.cfg: minSessionTimeout", "6s is above maxSessionTimeout, 5s"},
		{alone("localSessionsEnabled=yes"), "zoo.cfg: localSessionsEnabled", "true or false"},
		{alone("standaloneEnabled=false"), "zoo.cfg: standaloneEnabled", "add the members"},
		{flagged("-Djute.maxbuffer=4M"), "JVM flags: -Djute.maxbuffer", "no unit"},
		{flagged("-Djute.maxbuffer=0"), "JVM flags: jute.maxbuffer", "1 to"},

		{install{cfg: ensemble}, "zoo.cfg: myid", "data/myid does not exist"},
		{install{cfg: ensemble, myid: "\n"}, "zoo.cfg: myid", "data/myid does not hold a number"},
		{install{cfg: ensemble, myid: "4"}, "zoo.cfg: data/myid", "one of the ids 1, 2, 3"},
		{install{cfg: ensemble, myid: "-1"}, "zoo.cfg: data/myid", "from 0 up"},
		{install{cfg: "dataDir=data\n" + servers, myid: "1"}, "zoo.cfg: initLimit", "initLimit=10"},
		{install{cfg: "dataDir=data\ninitLimit=1\n" + servers, myid: "1"}, "zoo.cfg: syncLimit", "syncLimit=5"},
		{member("server.1=a:2888:3888"), "zoo.cfg: clientPort", ";2181"},
		{member("clientPort=2182"), "zoo.cfg: clientPort", "make them agree"},
		{member("clientPortAddress=a"), "zoo.cfg: clientPortAddress", "make them agree"},
		{member("server.x=d:1:2"), "zoo.cfg: server.x", "a number"},
		{member("server.01=d:1:2"), "zoo.cfg: server.01", "each member once"},
		{member("server.257=d:1:2"), "zoo.cfg: server.257", "same low byte as that of server.1"},
		{member("server.-1=d:1:2"), "zoo.cfg: server.-1", "from 0 up"},
		{install{cfg: ensemble + "server.255=d:1:2\nextendedTypesEnabled=true", myid: "255"}, "zoo.cfg: data/myid", "254"},
		{member("server.4=d:2888"), "zoo.cfg: server.4", "host:2888:3888"},
		{member("server.4=::1:2888:3888"), "zoo.cfg: server.4", "brackets"},
		{member("server.4=d:1:2:voter"), "zoo.cfg: server.4", ":participant"},
		{member("server.4=d:0:2"), "zoo.cfg: server.4", "1 to 65535"},
		{member("server.4=d:1:1"), "zoo.cfg: server.4", "also the quorum port of server.4"},
		{member("server.4=A:1:3888"), "zoo.cfg: server.4", "also the election port of server.1"},
		{member("server.4=a:1:2;2181"), "zoo.cfg: server.4", "also the client port of server.1"},
		{member("server.4=localhost:1:2\nserver.5=127.0.0.1:1:3"), "zoo.cfg: server.5", "port of its own"},
		{member("server.1=a:1:2\nclientPort=2"), "zoo.cfg: server.1", "its client port"},

		{install{cfg: pointer}, "zoo.cfg: dynamicConfigFile", "zoo.cfg.dynamic.1f"},
		{install{cfg: pointer, dynamic: "\n"}, "zoo.cfg: dynamicConfigFile", "lists no members"},
		{install{cfg: pointer + servers, dynamic: servers}, "zoo.cfg: server.1", "move this line"},
		{install{cfg: pointer, dynamic: servers + "version=1"}, "zoo.cfg.dynamic.1f: version", "only server.N"},
		{install{cfg: pointer, dynamic: servers + "server.4=d:1:1", myid: "1"}, "zoo.cfg.dynamic.1f: server.4", "port of its own"},

		{member("server.4=d:1:2|a:1:3888"), "zoo.cfg: server.4", "also the election port of server.1"},
		{member("server.1=a:1:2;3;4\nsecureClientPort=5"), "zoo.cfg: secureClientPort", "make them agree"},
		{member("server.1=a:1:2;3;4"), "zoo.cfg: ssl.keyStore.location", "not set"},
		{member("group.1=1:2"), "zoo.cfg: server.3", "must be in a group"},
		{member("group.1=1:2:3:4"), "zoo.cfg: group.1", "no voting member"},
		{alone("group.1=1"), "zoo.cfg: group.1", "no voting member"},
		{member("observerMasterPort=2888"), "zoo.cfg: server.1", "observer master port"},
		{install{cfg: limits + "server.1=a:1:2;3\nserver.2=b:1:2:observer", myid: "1"}, "zoo.cfg: standaloneEnabled", "set this to false"},
		{install{cfg: pointer + "reconfigEnabled=true", dynamic: servers, myid: "4"}, "zoo.cfg: data/myid", "a reconfig has removed"},
		{member("weight.1=-1"), "zoo.cfg: weight.1", "from 0 up"},
		{member("oraclePath=/o"), "zoo.cfg: oraclePath", "not support a quorum oracle"},
		{member("quorum.allowedPeers=10.0.0.4, zk5:2888"), "zoo.cfg: quorum.allowedPeers", `"zk5:2888"`},
		{member("peerType=voter"), "zoo.cfg: peerType", "observer or participant"},
		{member("sslquorum=True"), "zoo.cfg: sslquorum", "write sslQuorum"},
		{install{cfg: "dataDir=data\nsecureClientPort=2281"}, "zoo.cfg: ssl.keyStore.location", "not set"},
	} {
		if _, _, err := m.load(t); err == nil || !m.matches(err.Error()) {
			t.Errorf("%q\ngot %v", m, err)
		}
	}
}

func TestWarnedSettingsChangeNothing(t *testing.T) {
	want := alone("").clean(t)
	for _, m := range []message{
		{alone("peerType=observer"), "zoo.cfg: peerType", ":observer"},
		{alone("syncEnabled=false"), "zoo.cfg: syncEnabled", "always write"},
		{alone("forceSync=no"), "zoo.cfg: forceSync", "always syncs"},
		{alone("admin.enableServer=no"), "zoo.cfg: admin.enableServer", "counts as true"},
		{alone("ckTime=1"), "zoo.cfg: ckTime", "is tickTime"},
		{alone("ticktime=1"), "zoo.cfg: ticktime", "is tickTime"},
		{alone("DATADIR=other"), "zoo.cfg: DATADIR", "is dataDir"},
		{alone("skipacl=yes"), "zoo.cfg: skipacl", "is skipACL"},
		{alone("sslQourum=true"), "zoo.cfg: sslQourum", "is sslQuorum"},
		{alone("amdin.serverPort=1"), "zoo.cfg: amdin.serverPort", "is admin.serverPort"},
		{alone("server1=a:1:2"), "zoo.cfg: server1", "is server.N"},
		{alone("clientPort=2181 # usual"), "zoo.cfg: clientPort", "line of its own"},
		{alone("enforceQuota=yes"), "zoo.cfg: enforceQuota", "counts as false"},
		{alone("skipACL=true"), "zoo.cfg: skipACL", "only the value yes"},
		{alone("zookeeper.skipACL=yes"), "zoo.cfg: zookeeper.skipACL", "without"},
		{alone("jute.maxbuffer=5"), "zoo.cfg: jute.maxbuffer", "-Djute.maxbuffer="},
		{alone("autopurge.snapRetainCount=1\nhistory.keep=24"), "zoo.cfg: autopurge.snapRetainCount", "using 3"},
		{alone("4lw.commands.whitelist=srvr,ruok stat"), "zoo.cfg: 4lw.commands.whitelist", "commas"},
		{alone("4lw.commands.whitelist=srvr,RUOK"), "zoo.cfg: 4lw.commands.whitelist", `"RUOK" has no effect`},
		{alone("metricsProvider.httpPort=7000"), "zoo.cfg: metricsProvider.httpPort", "without metricsProvider.className"},
		{alone("maxClientCnxns=500\nmaxClientCnxns=60"), "zoo.cfg: maxClientCnxns", "only the last line"},
		{alone("admin.serverPort=017620"), "zoo.cfg: admin.serverPort", "counts as 8080"},
		{alone("admin.idleTimeout=072460"), "zoo.cfg: admin.idleTimeout", "counts as 30000"},
		{flagged("-Dzookeeper.forceSync=no"), "JVM flags: -Dzookeeper.forceSync", "always syncs"},
		{flagged("-Dzookeeper.tickTime=1"), "JVM flags: -Dzookeeper.tickTime", "belongs in zoo.cfg"},
		{flagged("-Dzookeeper.jute.maxbuffer=5"), "JVM flags: -Dzookeeper.jute.maxbuffer", "-Djute.maxbuffer="},
	} {
		got, warnings, err := m.load(t)
		if err != nil || len(warnings) != 1 || !m.matches(warnings[0]) {
			t.Errorf("%q\ngot %q, %v", m, warnings, err)
		}
		same(t, got, want)
	}
}

func TestLikelySlipsGetAWarning(t *testing.T) {
	for _, m := range []message{
		{install{cfg: ensemble + "server.3=d:2888:3888;2181", myid: "1"}, "zoo.cfg: server.3", "only the last line"},
		{alone("dataLogDir=~/logs"), "zoo.cfg: dataLogDir", "not expanded"},
		{alone("dataLogDir=${HOME}/logs"), "zoo.cfg: dataLogDir", "not expanded"},
	} {
		if _, warnings, err := m.load(t); err != nil || len(warnings) != 1 || !m.matches(warnings[0]) {
			t.Errorf("%q\ngot %q, %v", m, warnings, err)
		}
	}
}

func TestMessagesKeepSecrets(t *testing.T) {
	const secret = "hunter2"
	for _, in := range []install{
		alone("ssl.keyStore.password=" + secret),
		alone("pasword=" + secret),
		alone("=" + secret),
		alone(superDigestKey + "=" + secret),
		alone(superDigestKey + "=super:" + secret + " # root"),
		alone(superDigestKey + "=a:b\n" + strings.ToLower(superDigestKey) + "=super:" + secret),
		flagged("-Dzookeeper.ssl.trustStore.password=" + secret),
		flagged("-Dzookeeper." + superDigestKey + "=" + secret),
	} {
		_, warnings, err := in.load(t)
		if said := fmt.Sprint(warnings, err); strings.Contains(said, secret) || err == nil && warnings == nil {
			t.Errorf("%q: %s", in, said)
		}
	}
}
