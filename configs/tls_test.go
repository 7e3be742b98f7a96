package configs

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/troupe/troupe/internal/security/certs"
	"github.com/troupe/troupe/internal/security/certs/certstest"
)

// stores returns the zoo.cfg lines that name the stores of ssl.* and ssl.quorum.*.
func stores(t *testing.T) (clients, members string) {
	root := certstest.Authority(t, "root")
	lines := "ssl.keyStore.location=" + root.Issue("server").KeyStore() + "\nssl.trustStore.location=" + root.TrustStore() + "\n"
	return lines, strings.ReplaceAll(lines, "ssl.", "ssl.quorum.")
}

func TestTLSSettingsAreReadAndDescribed(t *testing.T) {
	clients, members := stores(t)
	in := member(clients + members + "secureClientPort=2281\nsecureClientPortAddress=[::1]\nclient.portUnification=TRUE\n" +
		"ssl.clientAuth=WANT\nssl.protocol=TLSv1.3\nX509AuthenticationProvider.superUser=CN=a\\\\, b,O=c\nsslQuorum=true\n" +
		"sslQuorumReloadCertFiles=false\nssl.quorum.protocol=TLSv1.3\nadmin.forceHttps=true\n" +
		"serverCnxnFactory=org.apache.zookeeper.server.NettyServerCnxnFactory\nssl.keyStore.type=pem \r\n")
	in.flags = "-Dzookeeper.ssl.quorum.hostnameVerification=false -Dzookeeper.ssl.clientAuth=none"
	c := in.clean(t)
	same(t, []any{c.SecureClientHost, c.SecureClientPort, c.TLS.SuperUser}, []any{"::1", 2281, `CN=a\, b,O=c`})
	client, quorum := c.TLS.Client, c.TLS.Quorum
	same(t, []any{client.ClientAuth, client.Protocols, client.Reload}, []any{certs.Want, []string{"TLSv1.3"}, true})
	same(t, []any{quorum.HostnameVerification, len(quorum.Protocols), quorum.Reload}, []any{false, 0, false})
	same(t, install{cfg: Describe(c), myid: in.myid}.clean(t).TLS, c.TLS)
}

func TestASecurePortAloneOpensNoPlainOne(t *testing.T) {
	clients, _ := stores(t)
	for _, plain := range []string{"", "clientPort=0\n"} {
		c := install{cfg: "dataDir=data\nsecureClientPort=2281\n" + plain + clients}.clean(t)
		same(t, []any{c.ClientPort, c.RequiresCertificateOf(netip.IPv6Loopback())}, []any{NoPort, true})
		same(t, install{cfg: Describe(c)}.clean(t).ClientPort, NoPort)
	}
	same(t, alone("secureClientPort=0").clean(t), alone("").clean(t))
}

func TestTLSThatCannotBeHonouredStopsTheStart(t *testing.T) {
	clients, members := stores(t)
	secure := "secureClientPort=2281\n" + clients
	withFlags := func(in install, flags string) install {
		in.flags = flags
		return in
	}
	for _, m := range []message{
		{alone("secureClientPortAddress=a"), "zoo.cfg: secureClientPortAddress", "needs secureClientPort"},
		{alone(clients + "secureClientPort=2181"), "zoo.cfg: secureClientPort", "also clientPort"},
		{alone(clients + "secureClientPort=70000"), "zoo.cfg: secureClientPort", "out of range"},
		{alone("clientPort=-1"), "zoo.cfg: clientPort", "out of range"},
		{alone(clients + "secureclientport=2281"), "zoo.cfg: secureclientport", "write secureClientPort"},
		{alone("client.portUnification=true"), "zoo.cfg: ssl.keyStore.location", "not set"},
		{alone(secure + "client.portUnification=true\nclientPort=0"), "zoo.cfg: client.portUnification", "needs clientPort"},
		{alone(secure + "ssl.CRL=true"), "zoo.cfg: ssl.CRL", "write ssl.crl"},
		{alone(secure + "zookeeper.ssl.enabledProtocols=TLSv1.3"), "zoo.cfg: zookeeper.ssl.enabledProtocols", "write ssl.enabledProtocols"},
		{withFlags(alone(secure), "-Dzookeeper.ssl.ocsp=true"), "JVM flags: ssl.ocsp", "does not support"},
		{alone(secure + "ssl.keyStore.location=\"a.jks\""), "zoo.cfg: ssl.keyStore.location", "quotes"},
		{alone(secure + "ssl.trustStore.location=absent"), "zoo.cfg: ssl.trustStore.location", "no such file"},
		{alone("enforce.auth.enabled=true\nenforce.auth.schemes=x509"), "zoo.cfg: enforce.auth.schemes", "needs secureClientPort"},
		{member(clients + "sslQuorum=true"), "zoo.cfg: ssl.quorum.keyStore.location", "not set"},
		{member("sslQuorum=yes"), "zoo.cfg: sslQuorum", "true or false"},
		{withFlags(member(members), "-Dzookeeper.sslQuorum=true"), "JVM flags: -Dzookeeper.sslQuorum", "write sslQuorum in zoo.cfg"},
		{withFlags(member(members+"sslQuorum=true\nssl.quorum.trustStore.location="), "-Djavax.net.ssl.trustStore=a.jks"), "zoo.cfg: ssl.quorum.trustStore.location", "does not take -Djavax.net.ssl.trustStore"},
		{alone("admin.forceHttps=true"), "zoo.cfg: ssl.quorum.keyStore.location", "not set"},
		{alone("admin.needClientAuth=true"), "zoo.cfg: admin.needClientAuth", "needs admin.forceHttps"},
		{alone(members + "admin.forceHttps=true\nadmin.needClientAuth=true\nssl.quorum.trustStore.location="), "zoo.cfg: ssl.quorum.trustStore.location", "not set"},
	} {
		if _, _, err := m.load(t); err == nil || !m.matches(err.Error()) {
			t.Errorf("%q\ngot %v", m, err)
		}
	}
}

func TestTLSSettingsThatDoNothingAreNamed(t *testing.T) {
	clients, _ := stores(t)
	secure := "secureClientPort=2281\n" + clients
	for _, m := range []message{
		{alone(secure + "X509AuthenticationProvider.superUser=CN=a, O=b"), "zoo.cfg: X509AuthenticationProvider.superUser", "matches no certificate"},
		{alone(secure + "ssl.quorum.clientAuth=none"), "zoo.cfg: ssl.quorum.clientAuth", "sslQuorum"},
		{alone(secure + "ssl.cipherSuite=x"), "zoo.cfg: ssl.cipherSuite", "is ssl.ciphersuites"},
	} {
		if _, warnings, err := m.load(t); err != nil || len(warnings) != 1 || !m.matches(warnings[0]) {
			t.Errorf("%q\ngot %q, %v", m, warnings, err)
		}
	}
}

func TestACheckSaysIfTheSystemDoesNotVouchForThisMember(t *testing.T) {
	_, members := stores(t)
	_, warnings, err := member(withLines(members, "sslQuorum=true\nssl.quorum.trustStore.location=")).load(t)
	if err != nil || len(warnings) != 2 || !strings.Contains(warnings[1], "refuse those with a certificate like its own") {
		t.Errorf("got %q, %v", warnings, err)
	}
}

func TestAPlainPortOnLoopbackIsNoWayInFromOutside(t *testing.T) {
	c := Default()
	c.SecureClientPort = 2281
	same(t, []bool{c.RequiresCertificateOf(netip.IPv6Loopback()), c.RequiresCertificateOf(netip.MustParseAddr("10.0.0.1"))}, []bool{false, true})
}
