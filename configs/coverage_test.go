package configs

import (
	"reflect"
	"strings"
	"testing"
)

// ZooKeeper's settings, each with a value that has an effect there.
const (
	workingSettings = `dataLogDir=logs clientPortAddress=a tickTime=1 initLimit=1 syncLimit=1 leaderTimeout=0 slowRequestThreshold=0 minSessionTimeout=1
		maxSessionTimeout=9999 maxClientCnxns=1 clientPortListenBacklog=1 autopurge.purgeInterval=1
		autopurge.snapRetainCount=4 history.keep=2 history.maxSize=1g logLevel=warn
		quorumListenOnAllIPs=true localSessionsEnabled=true localSessionsUpgradingEnabled=true
		metricsProvider.className=a.PrometheusMetricsProvider metricsProvider.httpHost=a
		metricsProvider.exportJvmInfo=false admin.enableServer=false admin.serverAddress=a admin.serverPort=1 admin.commandURL=/a
		admin.idleTimeout=1 admin.snapshot.enabled=false admin.restore.enabled=false admin.rateLimiterIntervalInMS=1
		4lw.commands.whitelist=* snapCount=9 snapshot.trust.empty=true maxCnxns=1 extendedTypesEnabled=true enforceQuota=true skipACL=yes
		DigestAuthenticationProvider.superDigest=a:b reconfigEnabled=true observerMasterPort=1
		quorum.auth.enableSasl=true audit.enable=true kerberos.removeHostFromPrincipal=true superUser=a letAnySaslUserDoX=a
		DigestAuthenticationProvider.enabled=false DigestAuthenticationProvider.digestAlg=SHA3-256 kerberos.canonicalizeHostNames=true
		sslQuorum=true portUnification=true quorum.allowedPeers=a backup.dir=a leaderServes=no multiAddress.enabled=true`
	idleSettings = `syncEnabled=false peerType=observer sslQuorumReloadCertFiles=true
		metricsProvider.className=a.OwnProvider metricsProvider.httpPort=1 metricsProvider.maxQueueSize=1 admin.httpVersion=10 snapSizeLimitInKb=1
		preAllocSize=1 forceSync=no fsync.warningthresholdms=1 snapshot.compression.method=gz
		digest.enabled=false globalOutstandingLimit=1 cnxTimeout=1 electionPortBindRetry=1
		tcpKeepAlive=true enforce.auth.schemes=digest serverCnxnFactory=a.NettyServerCnxnFactory ssl.keyStore.location=a
		ssl.trustStore.passwordPath=a ssl.clientAuth=need ssl.hostnameVerification=true ssl.quorum.keyStore.type=PEM
		multiAddress.reachabilityCheckEnabled=false requireClientAuthScheme=sasl jaasLoginRenew=1 jute.maxbuffer=1 readonlymode.enabled=true
		znode.container.checkIntervalMs=1 znode.container.maxPerMinute=1 ensembleAuthName=a audit.impl.class=a
		emulate353TTLNodes=true IPAuthenticationProvider.usexforwardedfor=true`
	refusedSettings = `electionAlg=0 oraclePath=a authProvider.1=a.X509AuthenticationProvider`
)

func TestEverySettingWorksOrIsReported(t *testing.T) {
	plain := alone("").clean(t)
	for line := range strings.FieldsSeq(workingSettings) {
		if reflect.DeepEqual(alone(line).clean(t), plain) {
			t.Errorf("%s changes nothing", line)
		}
	}
	for line := range strings.FieldsSeq(idleSettings) {
		key, _, _ := strings.Cut(line, "=")
		want := message{place: "zoo.cfg: " + key, hint: "has no effect"}
		_, warnings, err := alone(line).load(t)
		if err != nil || len(warnings) != 1 || !want.matches(warnings[0]) || strings.Contains(warnings[0], "nearest") {
			t.Errorf("%s: got %q, %v", line, warnings, err)
		}
	}
	for line := range strings.FieldsSeq(refusedSettings) {
		key, _, _ := strings.Cut(line, "=")
		want := message{place: "zoo.cfg: " + key, hint: "does not support"}
		if _, _, err := alone(line).load(t); err == nil || !want.matches(err.Error()) {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestBuiltInAuthProvidersMayBeNamed(t *testing.T) {
	same(t, alone("authProvider.1=org.apache.zookeeper.server.auth.IPAuthenticationProvider").clean(t), alone("").clean(t))
}
