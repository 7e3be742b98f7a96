// Package version says which build this is. It is not offered to other programs.
package version

import (
	"cmp"
	"fmt"
	"regexp"
	"runtime"
	"runtime/debug"
	"time"
)

// ZooKeeper is the version whose behaviour troupe matches.
const ZooKeeper = "3.9.4"

const modulePath = "github.com/troupe/troupe"

// pseudoVersion is the end of the version that Go makes up for a commit without a tag.
var pseudoVersion = regexp.MustCompile(`[-.](\d{14})-([0-9a-f]{12})(\+dirty)?$`)

// build is what the toolchain recorded of our source. Any part may be missing.
type build struct {
	module, commit string
	committed      time.Time
}

func current() build {
	info, ok := debug.ReadBuildInfo()
	if !ok {
		info = new(debug.BuildInfo)
	}
	return buildOf(info)
}

func buildOf(info *debug.BuildInfo) build {
	b := build{committed: time.Unix(0, 0)}
	for _, module := range append([]*debug.Module{&info.Main}, info.Deps...) {
		if module.Path == modulePath {
			b.module = module.Version
		}
	}
	// A build from the module cache has no repository at hand, only this version.
	if parts := pseudoVersion.FindStringSubmatch(b.module); parts != nil {
		b.commit = parts[2]
		b.committed, _ = time.Parse("20060102150405", parts[1]) // The toolchain wrote it.
	}
	if info.Main.Path != modulePath {
		return b // The settings describe the program that embeds us.
	}
	for _, setting := range info.Settings {
		switch setting.Key {
		case "vcs.revision":
			b.commit = setting.Value
		case "vcs.time":
			b.committed, _ = time.Parse(time.RFC3339, setting.Value) // Likewise.
		}
	}
	return b
}

// Banner returns the version in ZooKeeper's form. It starts with ZooKeeper's, because tools decide
// by that what they may ask for.
func Banner() string { return current().banner() }

func (b build) banner() string {
	name := ZooKeeper + "-troupe"
	if b.commit != "" {
		name += "-" + b.commit
	}
	return name + ", built on " + b.committed.UTC().Format("2006-01-02 15:04 MST")
}

// Text describes the build to a person.
func Text() string {
	b := current()
	return fmt.Sprintf("troupe %s\ncommit %s\n%s %s/%s\ncompatible with Apache ZooKeeper, version %s\n",
		b.module, cmp.Or(b.commit, "not recorded"), runtime.Version(), runtime.GOOS, runtime.GOARCH, ZooKeeper)
}
