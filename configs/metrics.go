package configs

import (
	"cmp"
	"math"
	"strings"

	"github.com/troupe/troupe/internal/security/certs"
)

// Metrics is the settings of the metrics ports, which serve only /metrics.
type Metrics struct {
	// Enabled opens the ports (a metricsProvider.className that ends in PrometheusMetricsProvider).
	Enabled bool
	// Host is the address to listen on. Empty means all interfaces (metricsProvider.httpHost).
	Host string
	// Port is the port for plain HTTP. 0 means any free port, and NoPort none (metricsProvider.httpPort).
	Port int
	// HTTPS opens HTTPSPort (whether metricsProvider.httpsPort is set).
	HTTPS bool
	// HTTPSPort takes only HTTPS, unless it is also Port. 0 means any free port (metricsProvider.httpsPort).
	HTTPSPort int
	// TLS is for HTTPSPort (metricsProvider.ssl.*).
	TLS certs.Settings
	// Runtime adds the metrics of Go's runtime and of the process, also on the admin port
	// (metricsProvider.exportJvmInfo).
	Runtime bool
}

const (
	prometheusProvider = "org.apache.zookeeper.metrics.prometheus.PrometheusMetricsProvider"

	providerKey  = "metricsProvider.className"
	httpPortKey  = "metricsProvider.httpPort"
	httpsPortKey = "metricsProvider.httpsPort"
)

func defaultMetrics() Metrics {
	return Metrics{Port: 7000, TLS: certs.Defaults(certs.Metrics), Runtime: true}
}

// SecuresMetrics reports whether a metrics port takes HTTPS.
func (c Config) SecuresMetrics() bool { return c.Metrics.Enabled && c.Metrics.HTTPS }

// SharesPort reports whether one port takes both HTTP and HTTPS.
func (m Metrics) SharesPort() bool { return m.HTTPS && m.Port == m.HTTPSPort && m.Port != 0 }

func (r *reader) readMetrics(m *Metrics) {
	if s := r.key(providerKey); s != nil {
		class := s.value()[strings.LastIndexByte(s.value(), '.')+1:]
		m.Enabled = class == "PrometheusMetricsProvider"
		if !m.Enabled && class != "DefaultMetricsProvider" {
			r.warn(s, "has no effect: troupe loads no Java classes; it serves /metrics on the admin port, and on "+
				"metricsProvider.httpPort if the class is %s", prometheusProvider)
		}
	}
	if m.Enabled {
		r.readMetricsTLS(m)
	}
	if !m.HTTPS {
		r.warnOfUnusedTLS(certs.Metrics, "HTTPS needs metricsProvider.httpsPort, and the class PrometheusMetricsProvider", httpsPortKey)
	}
	r.listenHost(r.key("metricsProvider.httpHost"), &m.Host)
	r.number(r.key(httpPortKey), decimal, &m.Port)
	if s := r.file.find(httpPortKey); s != nil && r.file.find(providerKey) == nil {
		r.warn(s, "has no effect, as in ZooKeeper, without %s=%s", providerKey, prometheusProvider)
	}
	r.lenientBoolean(r.key("metricsProvider.exportJvmInfo"), &m.Runtime)
}

func (r *reader) readMetricsTLS(m *Metrics) {
	port := NoPort
	r.number(r.key(httpsPortKey), decimal, &port)
	r.refuseMisplaced(httpsPortKey)
	if port == NoPort {
		return
	}
	// With HTTPS, the plain port stays closed unless httpPort is set.
	m.HTTPS = true
	m.HTTPSPort = port
	m.Port = NoPort
	m.TLS = r.readFamily(certs.Metrics, r.key)
}

func (m Metrics) validate() error {
	if !m.Enabled {
		return nil
	}
	leastPort := 0
	if m.HTTPS {
		leastPort = NoPort
	}
	return cmp.Or(
		checkHost("metricsProvider.httpHost", m.Host),
		inRange(httpPortKey, m.Port, leastPort, math.MaxUint16),
		inRange(httpsPortKey, m.HTTPSPort, 0, math.MaxUint16),
	)
}

func (m Metrics) describe(printLine linePrinter) {
	if m.Enabled {
		printLine("metricsProvider.className=%s", prometheusProvider)
		printLine("metricsProvider.httpHost=%s", cmp.Or(m.Host, "0.0.0.0"))
		printLine("%s=%d", httpPortKey, m.Port)
	}
	if m.Enabled && m.HTTPS {
		printLine("%s=%d", httpsPortKey, m.HTTPSPort)
		describeFamily(certs.Metrics, m.TLS, printLine)
	}
	printLine("metricsProvider.exportJvmInfo=%t", m.Runtime)
}
