package monitoring

import (
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"regexp"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/troupe/troupe/e2e/ensemble/membership/scenario"
	"github.com/troupe/troupe/e2e/testkit/harness"
	raw "github.com/troupe/troupe/e2e/testkit/rawclient"
	"github.com/troupe/troupe/e2e/testkit/secure"
	"github.com/troupe/troupe/internal/security/certs/certstest"
)

// healthChecks are what load balancers do with a new connection, before they close it. They ignore errors.
func healthChecks() []func(*net.TCPConn) {
	say := func(text string) func(*net.TCPConn) {
		return func(socket *net.TCPConn) {
			_, _ = io.WriteString(socket, text)
			_ = socket.CloseWrite()
			_, _ = io.Copy(io.Discard, socket)
		}
	}
	return []func(*net.TCPConn){
		func(*net.TCPConn) {},
		func(socket *net.TCPConn) { _ = socket.SetLinger(0) },
		func(socket *net.TCPConn) { _, _ = socket.Read(make([]byte, 1)) },
		say("GET / HTTP/1.1\r\nHost: troupe\r\nUser-Agent: checker\r\n\r\n"),
		say("PROXY TCP4 127.0.0.1 127.0.0.1 40000 2181\r\n"),
		say("\r\n\r\n\x00\r\nQUIT\n\x20\x00\x00\x00"), // Version 2 of the PROXY protocol.
		func(socket *net.TCPConn) {
			secured := tls.Client(socket, &tls.Config{InsecureSkipVerify: true})
			_, _ = secured.Read(make([]byte, 1))
		},
	}
}

// checkHealth runs each check once on each address.
func checkHealth(t *testing.T, addresses []string) {
	const timeout = 400 * time.Millisecond
	var running sync.WaitGroup
	for _, address := range addresses {
		for _, check := range healthChecks() {
			running.Go(func() {
				socket, err := net.Dial("tcp", address)
				if err != nil {
					t.Error(err)
					return
				}
				defer socket.Close()
				_ = socket.SetDeadline(time.Now().Add(timeout))
				check(socket.(*net.TCPConn))
			})
		}
	}
	running.Wait()
}

// startWithEveryPort starts three members, and returns the addresses that they listen on.
func startWithEveryPort(t *testing.T, lines ...string) (c *scenario.Cluster, addresses []string) {
	root, masterPort := certstest.Authority(t, "root"), harness.ClaimPort(t)
	lines = append(lines, fmt.Sprint("observerMasterPort=", masterPort), "secureClientPortAddress=127.0.0.1", "metricsProvider.httpHost=127.0.0.1",
		"metricsProvider.className=org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider")
	c = scenario.New(t, harness.Options{Config: lines}, harness.Troupe, harness.Troupe, harness.Troupe)
	// All followers listen on one observer master port, so each needs an address of its own.
	at := func(m *harness.Member, port int) string { return fmt.Sprintf("127.0.0.%d:%d", 10+m.ID, port) }
	for _, m := range c.Members {
		c.Edit(m.ID, func(s *scenario.Seat) { s.Host = fmt.Sprint("127.0.0.", 10+m.ID) })
	}
	c.Configure()
	for _, m := range c.Members {
		own, securePort, metricsPort := root.Issue("member", certstest.Hosts("127.0.0.1", c.Seats[m.ID].Host)), harness.ClaimPort(t), harness.ClaimPort(t)
		secure.Configure(t, m, fmt.Sprint("secureClientPort=", securePort), fmt.Sprint("metricsProvider.httpPort=", metricsPort))
		secure.Configure(t, m, append(secure.Stores("ssl.", own, root), secure.Stores("ssl.quorum.", own, root)...)...)
		addresses = append(addresses, m.Address, harness.Address(securePort), m.AdminAddress, harness.Address(metricsPort),
			at(m, c.Seats[m.ID].QuorumPort), at(m, c.Seats[m.ID].ElectionPort))
	}
	c.StartAll()
	for _, m := range c.Followers() {
		addresses = append(addresses, at(m, masterPort))
	}
	for _, address := range addresses {
		harness.Eventually(t, func() error {
			socket, err := net.Dial("tcp", address)
			if err != nil {
				return err
			}
			return socket.Close()
		})
	}
	return c, addresses
}

func TestHealthChecksFillNoLog(t *testing.T) {
	t.Parallel()
	const rounds = 4 // They outlast a limit of one line each second.
	for name, lines := range map[string][]string{
		"from a stranger":      nil,
		"from an allowed peer": {"quorum.allowedPeers=127.0.0.1"},
		"under TLS":            {"sslQuorum=true", "admin.portUnification=true", "client.portUnification=true"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c, addresses := startWithEveryPort(t, lines...)
			earlier := map[*harness.Member]string{}
			for _, m := range c.Members {
				earlier[m] = m.Log()
			}
			for range rounds {
				checkHealth(t, addresses)
			}
			for _, m := range c.Members {
				requireNoRepeatedLine(t, strings.TrimPrefix(m.Log(), earlier[m]))
				samples := scrape(t, m)
				for _, name := range []string{`troupe_refused_connections_total{reason="tls_failed"}`, `troupe_refused_peers_total{reason="untrusted"}`} {
					if samples[name] < 2 {
						t.Errorf("%v has %s at %v", m, name, samples[name])
					}
				}
			}
		})
	}
}

// requireNoRepeatedLine tells lines apart by their port, and by no other number.
func requireNoRepeatedLine(t *testing.T, log string) {
	t.Helper()
	port, number := regexp.MustCompile(`"port":"[^"]*"`), regexp.MustCompile(`-?\d+`)
	seen := map[string]bool{}
	for line := range strings.Lines(log) {
		kind := port.FindString(line) + number.ReplaceAllString(line, "")
		if seen[kind] {
			t.Error("logged again: ", line)
		}
		seen[kind] = true
	}
}

func TestRefusalsAtTheConnectionLimitsAreCounted(t *testing.T) {
	t.Parallel()
	for key, reason := range map[string]string{"maxCnxns": "max_cnxns", "maxClientCnxns": "max_client_cnxns"} {
		m := standalone(t, key+"=2")
		awaitSamples(t, m, map[string]float64{"num_alive_connections": 0})
		name := `troupe_refused_connections_total{reason="` + reason + `"}`
		before := scrape(t, m)[name]
		for range 5 {
			raw.Dial(t, m.Address)
		}
		awaitSamples(t, m, map[string]float64{name: before + 3})
	}
}
