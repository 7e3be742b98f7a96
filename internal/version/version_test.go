package version

import (
	"runtime/debug"
	"testing"
)

func TestBannerNamesOurCommit(t *testing.T) {
	checkout := []debug.BuildSetting{{Key: "vcs.revision", Value: "abc"}, {Key: "vcs.time", Value: "2026-03-04T05:06:07Z"}}
	installed := debug.Module{Path: modulePath, Version: "v1.2.4-0.20260102030405-0123456789ab"}
	const pseudo = "3.9.4-troupe-0123456789ab, built on 2026-01-02 03:04 UTC"
	for name, c := range map[string]struct {
		info debug.BuildInfo
		want string
	}{
		"checkout":   {debug.BuildInfo{Main: installed, Settings: checkout}, "3.9.4-troupe-abc, built on 2026-03-04 05:06 UTC"},
		"go install": {debug.BuildInfo{Main: installed}, pseudo},
		"embedded":   {debug.BuildInfo{Main: debug.Module{Path: "host"}, Deps: []*debug.Module{&installed}, Settings: checkout}, pseudo},
		"unrecorded": {debug.BuildInfo{}, "3.9.4-troupe, built on 1970-01-01 00:00 UTC"},
	} {
		if got := buildOf(&c.info).banner(); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
