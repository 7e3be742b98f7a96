//go:build compat

// Package compat tests troupe against Apache ZooKeeper's servers and against stock clients. It is not
// offered to other programs.
package compat

import (
	"testing"

	"github.com/troupe/troupe/e2e/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }
