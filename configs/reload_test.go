package configs

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEachFieldIsReloadableOrNeedsARestart(t *testing.T) {
	classified := map[string]int{}
	for _, f := range reloadableFields() {
		classified[f.path]++
	}
	for _, f := range restartFields() {
		classified[f.path]++
	}
	var visit func(prefix string, of reflect.Type)
	visit = func(prefix string, of reflect.Type) {
		for f := range of.Fields() {
			path := prefix + f.Name
			switch count := classified[path]; {
			case count == 0 && f.Type.Kind() == reflect.Struct:
				visit(path+".", f.Type)
			case count != 1:
				t.Errorf("Config.%s is listed %d times in reloadable.go; say there, once, whether a running server can take a new value", path, count)
			}
			delete(classified, path)
		}
	}
	visit("", reflect.TypeFor[Config]())
	for path := range classified {
		t.Errorf("reloadable.go lists %s, which is no field of Config", path)
	}
}

// A reload would report such a value as applied, and it would not be.
func TestNoActorReadsAReloadableFieldFromTheStart(t *testing.T) {
	var paths []string
	for _, f := range reloadableFields() {
		paths = append(paths, regexp.QuoteMeta(f.path))
	}
	// The second form passes the whole config of the start to a check of who may do what.
	stale := regexp.MustCompile(`\b(member|env|options|d)\.[Cc]onfig\.(` + strings.Join(paths, "|") + `|AllowsWord|Digests)\b` +
		`|(admit|access\.\w+)\(&[\w.]+\.[Cc]onfig\b`)
	for _, root := range []string{"../actors", "../internal/monitor"} {
		err := filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
			if err != nil || filepath.Ext(path) != ".go" || strings.HasSuffix(path, "_test.go") {
				return err
			}
			text, err := os.ReadFile(path)
			if found := stale.Find(text); found != nil {
				t.Errorf("%s reads %s; use InEffect", path, found)
			}
			return err
		})
		if err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheManualListsTheReloadableKeys(t *testing.T) {
	manual, err := os.ReadFile("../docs/configuration.md")
	if err != nil {
		t.Fatal(err)
	}
	_, section, _ := strings.Cut(string(manual), "\n## Reloading\n")
	section, _, _ = strings.Cut(section, "\n## ")
	for _, f := range reloadableFields() {
		if !strings.Contains(f.key, "Store.") && !strings.Contains(section, "`"+f.key+"`") {
			t.Errorf("the section Reloading lacks %s", f.key)
		}
	}
}

func reloaded(started, next Config) (Config, string) {
	merged, changes := Running{Started: started, InEffect: started, Members: started.Membership().Active}.Reload(next)
	return merged, fmt.Sprint(changes.Applied, changes.NeedRestart)
}

func TestWhatAReloadApplies(t *testing.T) {
	const base = "tickTime=100\n"
	for _, c := range []struct{ before, after, want string }{
		{"", "", "[] []"},
		{"", "slowRequestThreshold=9\nlogLevel=warn", `[logLevel: "" to "warn" slowRequestThreshold: "500" to "9"] []`},
		{"", "maxCnxns=3\nskipACL=yes", `[maxCnxns: "0" to "3"] [skipACL: "no" to "yes"]`},
		{"", "autopurge.purgeInterval=0\nhistory.keep=0", `[] [history.keep: "24" to "0" (it turns the history on or off) autopurge.purgeInterval: "" to "0"]`},
		{"", "history.keep=72", `[history.keep: "24" to "72"] []`},
		{"", "minSessionTimeout=100", `[] [minSessionTimeout: "200" to "100" (minSessionTimeout cannot go below its value at the start)]`},
		{"", "tickTime=10\nminSessionTimeout=200\nmaxSessionTimeout=200", `[minSessionTimeout maxSessionTimeout: "2000" to "200"] [tickTime: "100" to "10"]`},
		{"", "tickTime=10\nmaxSessionTimeout=50", `[] [maxSessionTimeout: "2000" to "50" (the bounds do not fit the tickTime in effect) tickTime: "100" to "10"]`},
		{"maxSessionTimeout=900", "tickTime=200", `[maxSessionTimeout: "900" to "2000"] [tickTime: "100" to "200"]`},
		{superDigestKey + "=a:b", superDigestKey + "=a:c", "[" + superDigestKey + "] []"},
	} {
		started, next := alone(base+c.before).clean(t), alone(withLines(base, c.after)).clean(t)
		next.File, next.DataDir = started.File, started.DataDir
		merged, got := reloaded(started, next)
		if got != c.want {
			t.Errorf("from %q to %q:\n got %s\nwant %s", c.before, c.after, got, c.want)
		}
		if err := merged.Validate(); err != nil {
			t.Errorf("from %q to %q: %v", c.before, c.after, err)
		}
		for _, f := range restartFields() {
			if f.key != "" {
				same(t, f.of(&merged).Interface(), f.of(&started).Interface())
			}
		}
	}
}

func TestAnEditedServerLineNeedsARestart(t *testing.T) {
	started := everyKey().clean(t)
	next := started
	next.Members = slices.Clone(started.Members)
	next.Members[1].Host = "elsewhere"
	_, got := reloaded(started, next)
	same(t, got, "[] [server.N]")
}

func TestAnEditedFileOfSecretsNeedsARestart(t *testing.T) {
	var c Config
	c.Auth.JAASFile = filepath.Join(t.TempDir(), "jaas")
	sumOf := func(text string) FileSums {
		if err := os.WriteFile(c.Auth.JAASFile, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return SumFiles(c)
	}
	atStart := sumOf("one")
	same(t, len(atStart.Edited(sumOf("one"))), 0)
	same(t, atStart.Edited(sumOf("two")), []Change{{Key: c.Auth.JAASFile, Note: "this file is read only at the start"}})
}
