// Package version says which build this is. It is not offered to other programs.
package version

import (
	"runtime/debug"
	"time"
)

// ZooKeeper is the version whose behaviour troupe matches.
const ZooKeeper = "3.9.4"

// Banner returns the version in ZooKeeper's form. It starts with ZooKeeper's, because tools decide
// by that what they may ask for.
func Banner() string {
	name, built := ZooKeeper+"-troupe", time.Unix(0, 0)
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			switch setting.Key {
			case "vcs.revision":
				name += "-" + setting.Value
			case "vcs.time":
				built, _ = time.Parse(time.RFC3339, setting.Value) // The toolchain wrote it.
			}
		}
	}
	return name + ", built on " + built.UTC().Format("2006-01-02 15:04 MST")
}
