//go:build compat

// Package monitoring compares troupe's words, commands and backups with Java's, and runs zktop.
// It is not offered to other programs.
package monitoring

import (
	"strings"
	"testing"

	"github.com/troupe/troupe/e2e/testkit/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// prepare gives Java members an AdminServer, from Debian's Jetty, and starts nobody.
func prepare(t *testing.T, kinds ...harness.Kind) *harness.Ensemble {
	t.Helper()
	e := harness.New(t, harness.Options{}, kinds...)
	for _, m := range e.Members {
		if m.Kind == harness.Troupe {
			continue
		}
		for name := range strings.FieldsSeq(`jetty9-server jetty9-servlet jetty9-util jetty9-util-ajax jetty9-http jetty9-io
			jetty9-security servlet-api jackson-core jackson-databind jackson-annotations`) {
			m.ExtraJars = append(m.ExtraJars, "/usr/share/java/"+name+".jar")
		}
		m.JVMFlags = []string{"-Dzookeeper.admin.enableServer=true"}
	}
	return e
}
