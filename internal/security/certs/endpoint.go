package certs

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"time"
)

// Role is what an Endpoint will do, and so which stores it cannot do without.
type Role int

// The roles.
const (
	// Client only dials. Without a trust store it trusts what the system does.
	Client Role = iota
	// Server only accepts.
	Server
	// Peer accepts, and also checks the other side whatever ClientAuth says.
	Peer
)

// Endpoint performs TLS handshakes with one family of settings. It is safe for concurrent use.
type Endpoint struct {
	family      Family
	role        Role
	settings    Settings
	baseConfig  *tls.Config
	keys, trust watchedStore
	resolver    resolver
}

// Open loads the stores. Its error is a *Fault, and its warnings are what an operator should know.
func Open(f Family, s Settings, role Role) (e *Endpoint, warnings []string, err error) {
	policy, ignored, err := s.tlsConfig(f)
	if err != nil {
		return nil, nil, err
	}
	if ignored != nil {
		warnings = append(warnings, fmt.Sprintf("%s*: troupe does not offer %s, and uses the rest of the list", f, strings.Join(ignored, ", ")))
	}
	e = &Endpoint{family: f, role: role, settings: s, baseConfig: policy, resolver: net.DefaultResolver}
	e.keys = watchedStore{Store: s.KeyStore, key: string(f) + "keyStore.location", parse: e.parseKeys}
	e.trust = watchedStore{Store: s.TrustStore, key: string(f) + "trustStore.location", parse: parseTrusted}
	if role != Client && s.KeyStore.Location == "" {
		return nil, nil, f.fault("keyStore.location", "not set; name the file with this server's key and certificate")
	}
	if (role == Peer || role == Server && s.ClientAuth != None) && s.TrustStore.Location == "" {
		return nil, nil, f.fault("trustStore.location", "not set; name the file with the certificates that vouch for the other side")
	}
	e.keys.current.Store(&contents{})
	e.trust.current.Store(&contents{})
	if role != Client {
		e.trust.current.Store(&contents{trusted: x509.NewCertPool()}) // To Go, nil means the system's.
	}
	for _, w := range e.stores() {
		loaded, err := w.read()
		if err != nil {
			return nil, nil, err
		}
		// An expired certificate only gets a warning: the other ports still work, and a renewed one will be
		// reloaded.
		if err := w.fault(loaded.checkDates(time.Now())); err != nil {
			warnings = append(warnings, err.Error())
		}
		w.current.Store(loaded)
	}
	return e, warnings, nil
}

func (e *Endpoint) stores() []*watchedStore {
	return slices.DeleteFunc([]*watchedStore{&e.keys, &e.trust}, func(w *watchedStore) bool { return w.Location == "" })
}

// config returns the tls.Config for one handshake. Keys that are valid and meant for usage come first, because
// crypto/tls picks the first key that the peer can use.
func (e *Endpoint) config(usage x509.ExtKeyUsage) *tls.Config {
	config := e.baseConfig.Clone()
	now := time.Now()
	var rest []tls.Certificate
	for _, key := range e.keys.current.Load().keys {
		if usages := key.Leaf.ExtKeyUsage; isValid(key.Leaf, now) && (usages == nil || slices.Contains(usages, usage)) {
			config.Certificates = append(config.Certificates, key)
		} else {
			rest = append(rest, key)
		}
	}
	config.Certificates = append(config.Certificates, rest...)
	return config
}

// Accept performs the server's handshake. To abort it, close conn; ctx only bounds DNS lookups.
func (e *Endpoint) Accept(ctx context.Context, conn net.Conn) (*tls.Conn, error) {
	config := e.config(x509.ExtKeyUsageServerAuth)
	config.ClientCAs = e.trust.current.Load().trusted
	if e.settings.HostnameVerification && e.settings.ClientHostnameVerification {
		config.VerifyConnection = func(state tls.ConnectionState) error {
			if len(state.PeerCertificates) == 0 {
				return nil // ClientAuth has allowed that.
			}
			return outsideTurn(conn, func() error { return e.checkHost(ctx, state.PeerCertificates[0], "", conn.RemoteAddr()) })
		}
	}
	secured := tls.Server(conn, config)
	return secured, secured.Handshake()
}

// TurnTaker is a connection whose handshake takes turns with others at the CPU.
type TurnTaker interface {
	// OutsideTurn lets others compute while wait runs. It fails if the handshake cannot go on afterwards.
	OutsideTurn(wait func()) error
}

// outsideTurn runs a check that may wait for DNS.
func outsideTurn(conn net.Conn, check func() error) error {
	taker, takesTurns := conn.(TurnTaker)
	if !takesTurns {
		return check()
	}
	var verdict error
	if err := taker.OutsideTurn(func() { verdict = check() }); err != nil {
		return err
	}
	return verdict
}

// AcceptHTTPS returns an Accept for the admin port. That port shares the members' stores, but has its own setting
// for client certificates, and does not verify the client's host name.
func (e *Endpoint) AcceptHTTPS(needCertificate bool) func(context.Context, net.Conn) (*tls.Conn, error) {
	return func(_ context.Context, conn net.Conn) (*tls.Conn, error) {
		config := e.config(x509.ExtKeyUsageServerAuth)
		config.ClientAuth = tls.NoClientCert
		if needCertificate {
			config.ClientAuth = tls.RequireAndVerifyClientCert
			config.ClientCAs = e.trust.current.Load().trusted
		}
		secured := tls.Server(conn, config)
		return secured, secured.Handshake()
	}
}

// Dial performs the client's handshake on a connection to host. To abort it, close conn.
func (e *Endpoint) Dial(ctx context.Context, conn net.Conn, host string) (*tls.Conn, error) {
	config := e.config(x509.ExtKeyUsageClientAuth)
	// Go's host name check differs from Java's, and can only be turned off together with the chain check.
	// VerifyConnection therefore does both.
	config.ServerName = host
	config.InsecureSkipVerify = true
	config.VerifyConnection = func(state tls.ConnectionState) error {
		if err := e.Verify(state.PeerCertificates, x509.ExtKeyUsageServerAuth); err != nil || !e.settings.HostnameVerification {
			return err
		}
		return e.checkHost(ctx, state.PeerCertificates[0], host, conn.RemoteAddr())
	}
	secured := tls.Client(conn, config)
	return secured, secured.Handshake()
}

// Verify checks a peer's chain against the trust store.
func (e *Endpoint) Verify(chain []*x509.Certificate, usage x509.ExtKeyUsage) error {
	if len(chain) == 0 {
		return errors.New("the peer has shown no certificate")
	}
	options := x509.VerifyOptions{Roots: e.trust.current.Load().trusted, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{usage}}
	for _, issuer := range chain[1:] {
		options.Intermediates.AddCert(issuer)
	}
	_, err := chain[0].Verify(options)
	return err
}
