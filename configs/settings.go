package configs

import (
	"bytes"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/magiconair/properties"

	"github.com/troupe/troupe/internal/jvm"
)

const (
	// flagsOrigin names, in messages, the flags that a program passes to Load.
	flagsOrigin    = "JVM flags"
	propertyPrefix = "zookeeper."
)

var trailingComment = regexp.MustCompile(`\s+#.*$`)

// setting is one key of a file, or one -D flag.
type setting struct {
	// origin is the file or variable that holds the setting, and key is its spelling there.
	origin, key string
	// name is the key without the -D of a flag.
	name string
	// raw is the value as Java reads it, including a trailing # comment.
	raw  string
	used bool
	// hidesAnother says that an earlier line of the file gives the key another value.
	hidesAnother bool
	// conflict is jvm.Flag.Conflict.
	conflict string
}

func (s *setting) value() string { return trailingComment.ReplaceAllString(s.raw, "") }

func (s *setting) isFlag() bool { return s.key != s.name }

func (s *setting) describe(format string, args ...any) string {
	return s.origin + ": " + s.key + ": " + fmt.Sprintf(format, args...)
}

// settings is the keys of one origin in their order, each once.
type settings []*setting

func (list settings) find(key string) *setting {
	if i := slices.IndexFunc(list, func(s *setting) bool { return s.name == key }); i >= 0 {
		return list[i]
	}
	return nil
}

// take finds a key and marks it as used.
func (list settings) take(key string) *setting {
	s := list.find(key)
	if s != nil {
		s.used = true
	}
	return s
}

// readSettings reads a Java properties file.
func readSettings(path string) (settings, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	list, err := parseSettings(path, text)
	list.markRepeats(text)
	return list, err
}

// markRepeats parses text line by line, since the library keeps only the last value of a key.
func (list settings) markRepeats(text []byte) {
	for _, line := range logicalLine.FindAll(text, -1) {
		single, _ := parseSettings("a line", line) // An error is one of the whole file too.
		for _, s := range single {
			if last := list.find(s.name); last != nil && last.value() != s.value() {
				last.hidesAnother = true
			}
		}
	}
}

// isInvisible also holds for the byte order mark that joining two files leaves, and for the zero-width space of a web page.
func isInvisible(r rune) bool { return unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) }

func parseSettings(path string, text []byte) (settings, error) {
	// The library would end a continued line between the CR and the LF.
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	loader := properties.Loader{Encoding: properties.UTF8, DisableExpansion: true}
	parsed, err := loader.LoadBytes(text)
	if err != nil {
		// Report only the line number: the rest of the library's message may quote a secret.
		place, _, _ := strings.Cut(strings.TrimPrefix(err.Error(), "properties: "), ":")
		return nil, fmt.Errorf(`%s: %s: cannot be read; write key=value, and a backslash as \\`, path, strings.ToLower(place))
	}
	var list settings
	for _, key := range parsed.Keys() {
		value, _ := parsed.Get(key)
		key = strings.TrimFunc(key, isInvisible)
		s := &setting{origin: path, key: key, name: key, raw: strings.TrimSpace(value)}
		if strings.Contains(key, "\x00") {
			return nil, fmt.Errorf("%s: not UTF-8 text; save it as UTF-8", path)
		}
		if earlier := list.find(key); earlier != nil {
			earlier.raw = s.raw
		} else if key != "" {
			list = append(list, s)
		}
	}
	return list, nil
}

func flagSettings(flags jvm.Flags) (list settings) {
	for _, f := range flags {
		list = append(list, &setting{origin: f.Origin, key: "-D" + f.Name, name: f.Name, raw: f.Value, conflict: f.Conflict})
	}
	return list
}
