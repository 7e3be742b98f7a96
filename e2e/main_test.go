// Package e2e tests troupe as its users run it: real processes and a stock client. It is not offered
// to other programs.
package e2e

import (
	"testing"

	"github.com/troupe/troupe/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
