package configs

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/security/certs"
)

// NoPort as Config.ClientPort or Config.SecureClientPort leaves that port closed.
const NoPort = -1

// TLS is the certificates, and which ports use TLS besides Config.SecureClientPort.
type TLS struct {
	// Client is for the client ports (ssl.*).
	Client certs.Settings
	// ClientPortUnification lets the plain client port take TLS too (client.portUnification).
	ClientPortUnification bool
	// X509Provider lets ACLs name the scheme x509 on a server whose clients have no TLS (authProvider.N).
	X509Provider bool
	// SuperUser is the subject that passes every ACL. Empty means that there is none
	// (X509AuthenticationProvider.superUser).
	SuperUser string

	// Quorum is for the links between members, and for the admin port (ssl.quorum.*).
	Quorum certs.Settings
	// SSLQuorum dials other members with TLS, and takes only TLS from them (sslQuorum).
	SSLQuorum bool
	// PortUnification takes both TLS and plain text from other members (portUnification).
	PortUnification bool

	// AdminForceHTTPS makes the admin port take only HTTPS (admin.forceHttps).
	AdminForceHTTPS bool
	// AdminPortUnification lets the admin port take HTTPS beside HTTP (admin.portUnification).
	AdminPortUnification bool
	// AdminNeedClientAuth requires a client certificate for HTTPS on the admin port (admin.needClientAuth).
	AdminNeedClientAuth bool
}

const (
	x509ProviderClass = authPackage + "X509AuthenticationProvider"

	securePortKey        = "secureClientPort"
	secureHostKey        = "secureClientPortAddress"
	clientUnificationKey = "client.portUnification"
	clientReloadKey      = "client.certReload"
	x509SuperUserKey     = "X509AuthenticationProvider.superUser"
	sslQuorumKey         = "sslQuorum"
	unificationKey       = "portUnification"
	quorumReloadKey      = "sslQuorumReloadCertFiles"
	adminForceKey        = "admin.forceHttps"
	adminUnificationKey  = "admin.portUnification"
	adminClientAuthKey   = "admin.needClientAuth"
)

func defaultTLS() TLS {
	return TLS{Client: certs.Defaults(certs.Clients), Quorum: certs.Defaults(certs.Members)}
}

// ServesPlainText reports whether a client can do without TLS.
func (c Config) ServesPlainText() bool { return c.ClientPort != NoPort }

// RequiresTLSOf reports whether a client at that address can reach only the secure port.
// The zero address stands for one on another machine.
func (c Config) RequiresTLSOf(client netip.Addr) bool {
	host, _ := netip.ParseAddr(c.ClientHost) // A name leaves the zero address.
	onLoopback := host.IsLoopback() || strings.EqualFold(c.ClientHost, "localhost")
	return !c.ServesPlainText() || c.SecureClientPort != NoPort && onLoopback && !client.Unmap().IsLoopback()
}

// RequiresCertificateOf reports whether a client at that address is served only with a certificate.
func (c Config) RequiresCertificateOf(client netip.Addr) bool {
	return c.RequiresTLSOf(client) && cmp.Or(c.TLS.Client.ClientAuth, certs.Need) == certs.Need
}

// X509Scheme reports whether ACLs may name the scheme x509.
func (c Config) X509Scheme() bool { return c.securesClients() || c.TLS.X509Provider }

func (c Config) securesClients() bool {
	return c.SecureClientPort != NoPort || c.TLS.ClientPortUnification
}

// SecuresAdmin reports whether the admin port takes HTTPS.
func (c Config) SecuresAdmin() bool {
	return c.Admin.Enabled && (c.TLS.AdminForceHTTPS || c.TLS.AdminPortUnification)
}

// SecuresMembers reports whether the ports between members take TLS.
func (c Config) SecuresMembers() bool {
	return len(c.Members) > 0 && (c.TLS.SSLQuorum || c.TLS.PortUnification)
}

// readX509Provider must run before refuseUnsupported, which rejects the remaining authProvider keys.
func (r *reader) readX509Provider(c *Config) {
	if r.takeProvider(x509ProviderClass) {
		c.TLS.X509Provider = true
	}
}

// readTLS must run after readClientAddresses.
func (r *reader) readTLS(c *Config) {
	t := &c.TLS
	r.boolean(r.property(clientUnificationKey), &t.ClientPortUnification)
	r.boolean(r.key(sslQuorumKey), &t.SSLQuorum)
	r.boolean(r.key(unificationKey), &t.PortUnification)
	r.boolean(r.property(adminForceKey), &t.AdminForceHTTPS)
	r.boolean(r.property(adminUnificationKey), &t.AdminPortUnification)
	r.boolean(r.property(adminClientAuthKey), &t.AdminNeedClientAuth)
	r.refuseMisplaced(securePortKey, secureHostKey, clientUnificationKey, sslQuorumKey, unificationKey,
		adminForceKey, adminUnificationKey, adminClientAuthKey)

	if c.SecuresMembers() || c.SecuresAdmin() {
		t.Quorum = r.readFamily(certs.Members, r.property)
		r.boolean(r.key(quorumReloadKey), &t.Quorum.Reload)
	} else {
		r.warnOfUnusedTLS(certs.Members, "it is for an ensemble with sslQuorum or portUnification, and for HTTPS on the admin port", quorumReloadKey)
	}
	if c.securesClients() {
		t.Client = r.readFamily(certs.Clients, r.property)
		r.boolean(r.property(clientReloadKey), &t.Client.Reload)
		r.readSuperUser(&t.SuperUser)
	} else {
		r.warnOfUnusedTLS(certs.Clients, "it needs secureClientPort or client.portUnification", clientReloadKey, x509SuperUserKey)
	}
}

func (r *reader) readFamily(f certs.Family, find func(key string) *setting) certs.Settings {
	var keys []string
	settings, err := certs.Read(f, func(key string) (value string) {
		keys = append(keys, key)
		switch s := find(key); {
		case s == nil:
		case strings.HasSuffix(key, ".password"):
			// Java takes a password with any # or quotes in it. Clear raw so that no message can quote it.
			value = s.raw
			s.raw = ""
		case strings.HasSuffix(key, ".location"), strings.HasSuffix(key, ".passwordPath"):
			r.filePath(s, &value)
		default:
			value = s.value()
		}
		return value
	})
	if err != nil && r.err == nil {
		r.err = r.withOrigin(asKeyError(err), "")
	}
	r.refuseMisplaced(keys...)
	return settings
}

func (r *reader) readSuperUser(into *string) {
	s := r.property(x509SuperUserKey)
	r.verbatim(s, into)
	if *into != "" && !auth.IsSubject(*into) {
		r.warn(s, "matches no certificate, as in ZooKeeper; spell the subject as whoami prints it, with no blank after a comma")
	}
}

// refuseMisplaced fails on a security setting that ZooKeeper would silently ignore: one in the wrong letter case,
// or given as a flag where only the file counts.
func (r *reader) refuseMisplaced(keys ...string) {
	for _, s := range slices.Concat(r.file, r.flags) {
		name := strings.TrimPrefix(strings.ToLower(s.name), propertyPrefix)
		i := slices.IndexFunc(keys, func(key string) bool { return strings.EqualFold(key, name) })
		if i >= 0 && !s.used && !strings.EqualFold(s.value(), "false") && r.file.find(keys[i]) == nil && r.flags.usedProperty(keys[i]) == nil {
			r.fail(s, "has no effect like this; write %s in %s, or remove it to run without", keys[i], r.path)
		}
	}
}

// warnOfUnusedTLS warns of each key of a TLS family that no port uses, and of the related keys in others.
func (r *reader) warnOfUnusedTLS(f certs.Family, reason string, others ...string) {
	for _, s := range r.unused() {
		name := s.propertyName()
		if own, is := certs.FamilyOf(name); is && own == f || slices.Contains(others, name) {
			r.warn(s, "has no effect: %s", reason)
			s.used = true
			s.raw = ""
			s.conflict = ""
		}
	}
}

func asKeyError(err error) error {
	if bad, is := errors.AsType[*certs.Fault](err); is {
		return keyErrorf(bad.Key, "%v", bad.Err)
	}
	return err
}

// Endpoints are the loaded stores of each family. One that is not used is nil.
type Endpoints struct{ Client, Quorum, Metrics *certs.Endpoint }

// All returns the endpoints that are not nil.
func (e Endpoints) All() []*certs.Endpoint {
	return slices.DeleteFunc([]*certs.Endpoint{e.Client, e.Quorum, e.Metrics}, func(e *certs.Endpoint) bool { return e == nil })
}

// LoadEndpoints reads the key stores and trust stores that c needs.
func LoadEndpoints(c Config) (loaded Endpoints, warnings []string, err error) {
	if c.securesClients() {
		if loaded.Client, warnings, err = certs.Open(certs.Clients, c.TLS.Client, certs.Server); err != nil {
			return Endpoints{}, nil, asKeyError(err)
		}
	}
	if c.SecuresMetrics() {
		var more []string
		if loaded.Metrics, more, err = certs.Open(certs.Metrics, c.Metrics.TLS, certs.Server); err != nil {
			return Endpoints{}, nil, asKeyError(err)
		}
		warnings = append(warnings, more...)
	}
	if c.SecuresMembers() || c.SecuresAdmin() {
		var more []string
		loaded.Quorum, more, err = openQuorum(c)
		warnings = append(warnings, more...)
	}
	return loaded, warnings, asKeyError(err)
}

// openQuorum loads the stores of the member ports and the admin port.
func openQuorum(c Config) (*certs.Endpoint, []string, error) {
	const trustKey = string(certs.Members) + "trustStore.location"
	settings := c.TLS.Quorum
	if c.SecuresAdmin() && c.TLS.AdminNeedClientAuth && settings.TrustStore.Location == "" {
		return nil, nil, keyErrorf(trustKey, "not set; %s needs the certificates that vouch for callers", adminClientAuthKey)
	}
	role := certs.Server
	if !c.SecuresMembers() {
		settings.ClientAuth = certs.None // Only the admin port uses these stores, and it ignores clientAuth.
	} else if c.TLS.SSLQuorum {
		role = certs.Peer
	}
	endpoint, warnings, err := certs.Open(certs.Members, settings, role)
	if err != nil || !endpoint.TrustsSystem() {
		return endpoint, warnings, err
	}
	endpoint.SetMemberHosts(c.MemberHosts(c.Membership()))
	// Java's own store often has a private authority added to it, which the system's lacks.
	if err := endpoint.CheckOwnKeys(); err != nil {
		warnings = append(warnings, fmt.Sprintf("%s: set it, or this member will refuse those with a certificate like its own: %v", trustKey, err))
	}
	return endpoint, warnings, nil
}

// MemberHosts returns the names and addresses at which a member may be.
func (c Config) MemberHosts(known membership.Known) []string {
	hosts := slices.Clone(c.QuorumAllowedPeers)
	for _, m := range slices.Concat(known.Active.Members, known.Newest().Members) {
		hosts = append(hosts, m.Hosts()...)
	}
	return hosts
}

// checkStores loads the TLS stores, so that a bad one is reported with the other errors of zoo.cfg.
func (r *reader) checkStores(c Config) {
	if r.err != nil {
		return
	}
	loaded, warnings, err := LoadEndpoints(c)
	if err == nil && loaded.Quorum.TrustsSystem() && r.flags.find(jdkTrustStoreKey) != nil {
		// Java would trust that file alone, so the system's authorities must not take its place.
		warnings = nil
		err = keyErrorf(string(certs.Members)+"trustStore.location", "not set; name the file with the certificates that vouch for members")
	}
	for _, warning := range warnings {
		r.warnings = append(r.warnings, r.path+": "+warning)
	}
	if err != nil {
		r.err = r.addJDKStoreHint(r.withOrigin(err, ""))
	}
}

func (c Config) validateTLS() error {
	if c.Admin.Enabled && c.TLS.AdminNeedClientAuth && !c.SecuresAdmin() {
		return keyErrorf(adminClientAuthKey, "needs %s=true, since plain HTTP has no certificates", adminForceKey)
	}
	if slices.Contains(c.Auth.RequiredSchemes, auth.SchemeX509) && !c.X509Scheme() {
		return keyErrorf(schemesKey, "x509 needs %s or %s", securePortKey, clientUnificationKey)
	}
	return c.validateClientPorts()
}

func (c Config) validateClientPorts() error {
	if c.SecureClientPort == NoPort {
		return inRange("clientPort", c.ClientPort, 0, math.MaxUint16)
	}
	shareHost := isWildcard(c.ClientHost) || isWildcard(c.SecureClientHost) || canonicalHost(c.ClientHost) == canonicalHost(c.SecureClientHost)
	switch {
	case c.ClientPort == NoPort && c.TLS.ClientPortUnification:
		return keyErrorf(clientUnificationKey, "needs clientPort; add that, or remove this setting")
	case c.SecureClientPort == c.ClientPort && c.ClientPort != 0 && shareHost && !c.isCommitted():
		return keyErrorf(securePortKey, "%d is also clientPort; give each a port of its own, or set %s=true instead", c.ClientPort, clientUnificationKey)
	}
	return cmp.Or(
		inRange("clientPort", c.ClientPort, NoPort, math.MaxUint16),
		inRange(securePortKey, c.SecureClientPort, 0, math.MaxUint16),
		c.checkClientHost(secureHostKey, c.SecureClientHost),
	)
}

func describeTLS(c Config, printLine linePrinter) {
	if c.SecureClientPort != NoPort {
		printLine("%s=%s\n%s=%d", secureHostKey, cmp.Or(c.SecureClientHost, "0.0.0.0"), securePortKey, c.SecureClientPort)
	}
	if c.TLS.X509Provider {
		printLine("authProvider.x509=%s", x509ProviderClass)
	}
	if c.securesClients() {
		printLine("%s=%t\n%s=%t", clientUnificationKey, c.TLS.ClientPortUnification, clientReloadKey, c.TLS.Client.Reload)
		describeFamily(certs.Clients, c.TLS.Client, printLine)
	}
	if c.TLS.SuperUser != "" {
		printLine("%s=%s", x509SuperUserKey, strings.ReplaceAll(c.TLS.SuperUser, `\`, `\\`))
	}
	if c.SecuresAdmin() {
		printLine("%s=%t\n%s=%t", adminForceKey, c.TLS.AdminForceHTTPS, adminUnificationKey, c.TLS.AdminPortUnification)
		printLine("%s=%t", adminClientAuthKey, c.TLS.AdminNeedClientAuth)
	}
	if c.SecuresMembers() || c.SecuresAdmin() {
		printLine("%s=%t\n%s=%t\n%s=%t", sslQuorumKey, c.TLS.SSLQuorum, unificationKey, c.TLS.PortUnification, quorumReloadKey, c.TLS.Quorum.Reload)
		describeFamily(certs.Members, c.TLS.Quorum, printLine)
	}
}

func describeFamily(f certs.Family, s certs.Settings, printLine linePrinter) {
	printIfSet := func(key, value string) {
		if value != "" {
			printLine("%s%s=%s", f, key, value)
		}
	}
	printStore := func(name string, store certs.Store) {
		printIfSet(name+".location", store.Location)
		printIfSet(name+".passwordPath", store.PasswordPath)
		if store.Password != "" {
			printLine("# %s%s.password: set, and hidden here", f, name)
		}
	}
	printStore("keyStore", s.KeyStore)
	printStore("trustStore", s.TrustStore)
	if f == certs.Metrics {
		printLine("%sneed.client.auth=%t\n%[1]swant.client.auth=%[3]t", f, s.ClientAuth == certs.Need, s.ClientAuth != certs.None)
	} else {
		printIfSet("clientAuth", string(s.ClientAuth))
	}
	printIfSet("enabledProtocols", strings.Join(s.Protocols, ","))
	printIfSet("ciphersuites", strings.Join(s.CipherSuites, ","))
	printLine("%shostnameVerification=%t", f, s.HostnameVerification)
	printLine("%sclientHostnameVerification=%t", f, s.ClientHostnameVerification)
	printLine("%sallowReverseDnsLookup=%t", f, s.ReverseLookup)
}
