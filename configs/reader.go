package configs

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode"
)

// reader turns settings into typed values. It keeps its first error, so a caller checks once, at the end.
// The methods that take a setting leave their target alone if it is nil.
type reader struct {
	path string
	// file is zoo.cfg, and dynamic the file that its dynamicConfigFile names.
	file, dynamic, flags settings

	// known is the keys that have been looked for.
	known    []string
	warnings []string
	err      error
}

// key finds a key of zoo.cfg. As in ZooKeeper, letter case counts: a skipacl=yes that Java has always ignored must
// not turn ACLs off here.
func (r *reader) key(key string) *setting {
	r.known = append(r.known, key)
	return r.file.take(key)
}

// property finds a key that ZooKeeper takes from zoo.cfg or, failing that, from -Dzookeeper.KEY.
func (r *reader) property(key string) *setting {
	flag := r.flags.take(propertyPrefix + key)
	if s := r.key(key); s != nil {
		return s
	}
	return flag
}

// flagOnly finds a key that ZooKeeper takes only from -DKEY.
func (r *reader) flagOnly(key string) *setting {
	for _, s := range []*setting{r.key(key), r.flags.take(propertyPrefix + key)} {
		if s != nil {
			r.warn(s, "has no effect here, as in ZooKeeper; put -D%s=VALUE in SERVER_JVMFLAGS", key)
		}
	}
	return r.flags.take(key)
}

func (r *reader) warn(s *setting, format string, args ...any) {
	r.warnings = append(r.warnings, s.describe(format, args...))
}

func (r *reader) fail(s *setting, format string, args ...any) {
	if r.err == nil {
		r.err = errors.New(s.describe(format, args...))
	}
}

// missing fails for a key that zoo.cfg does not have.
func (r *reader) missing(key, fix string) {
	r.fail(&setting{origin: r.path, key: key}, "not set; %s", fix)
}

func (r *reader) text(s *setting, into *string) {
	if s != nil {
		*into = s.value()
	}
}

// verbatim reads a value that must not be misread, such as a path. It fails on a comment or quotes: Java takes
// them as part of the value, which the operator probably did not intend.
func (r *reader) verbatim(s *setting, into *string) {
	switch {
	case s == nil:
	case s.raw != s.value() || strings.HasPrefix(s.raw, "#"):
		r.fail(s, "ZooKeeper takes a # after the key as part of the value; move the comment to a line of its own")
	case strings.IndexAny(s.raw, `"'“”„‘’`) == 0:
		r.fail(s, "ZooKeeper takes quotes as part of the value; remove them")
	case strings.ContainsRune(s.raw, '\uFFFD'):
		r.fail(s, "not UTF-8 text; save the file as UTF-8")
	default:
		*into = s.raw
	}
}

// filePath is verbatim for the name of a file or a folder.
func (r *reader) filePath(s *setting, into *string) {
	r.verbatim(s, into)
	switch {
	case s == nil:
	case strings.ContainsFunc(s.raw, unicode.IsControl):
		r.fail(s, `has a control character, which \t, \n, \r and \f stand for; write a backslash as \\`)
	case strings.HasPrefix(s.raw, "~/") || strings.HasPrefix(s.raw, "$"):
		r.warn(s, "as in ZooKeeper, ~ and variables are not expanded, so this is a relative path; write it out")
	}
}

func (r *reader) boolean(s *setting, into *bool) {
	if s == nil {
		return
	}
	*into = strings.EqualFold(s.value(), "true")
	if !*into && !strings.EqualFold(s.value(), "false") {
		r.fail(s, "%q is no truth value; write true or false", s.value())
	}
}

// lenientBoolean reads a property for which Java takes anything but true as false. Other values get a warning.
func (r *reader) lenientBoolean(s *setting, into *bool) {
	if s == nil {
		return
	}
	*into = strings.EqualFold(s.value(), "true")
	if !*into && !strings.EqualFold(s.value(), "false") {
		r.warn(s, "%q counts as false, as in ZooKeeper; write true or false", s.value())
	}
}

// notation is how a number may be written. Its values are bases for strconv.
type notation int

const (
	// decimal is for the keys of zoo.cfg proper.
	decimal notation = 10
	// prefixed is for properties, where Java reads 0x as hexadecimal and a leading 0 as octal.
	prefixed notation = 0
)

func (r *reader) number(s *setting, written notation, into *int) {
	if s == nil {
		return
	}
	n, err := strconv.ParseInt(s.value(), int(written), 32)
	if err != nil {
		r.fail(s, "cannot read %q; write a whole number up to %d, with no unit", s.value(), math.MaxInt32)
	}
	r.warnOfOctal(s, written, n)
	*into = int(n)
}

// warnOfOctal warns if a leading 0 has made n of a number that looks like another.
func (r *reader) warnOfOctal(s *setting, written notation, n int64) {
	if meant, err := strconv.ParseInt(s.value(), 10, 64); written == prefixed && err == nil && meant != n && r.err == nil {
		r.warn(s, "%s counts as %d, since ZooKeeper takes a leading 0 for octal; remove the 0", s.value(), n)
	}
}

// limit reads a number for which Java takes anything below 1 as "no limit".
func (r *reader) limit(s *setting, written notation, into *int) {
	r.number(s, written, into)
	*into = max(*into, 0)
}

// numberAtLeast reads a number and, as Java does, raises it to a minimum.
func (r *reader) numberAtLeast(s *setting, written notation, least int, into *int) {
	r.number(s, written, into)
	if s != nil && *into < least {
		r.warn(s, "%d is too few; using %d", *into, least)
		*into = least
	}
}

func (r *reader) millis(s *setting, written notation, into *time.Duration) {
	if s == nil {
		return
	}
	n, err := strconv.ParseInt(s.value(), int(written), 64)
	if most := int64(math.MaxInt64 / time.Millisecond); err != nil || n > most || n < -most {
		r.fail(s, "cannot read %q; write a whole number of milliseconds, with no unit", s.value())
	}
	r.warnOfOctal(s, written, n)
	*into = time.Duration(n) * time.Millisecond
}

// withOrigin prefixes an error of Validate with the file or variable in which its key was set.
func (r *reader) withOrigin(err error, myidPath string) error {
	origin := r.path
	if bad, ok := errors.AsType[*keyError](err); ok {
		flag := r.flags.find(bad.key)
		switch {
		case bad.key == "myid":
			origin += ": " + myidPath
		case r.dynamic.find(bad.key) != nil:
			origin = r.dynamic.find(bad.key).origin
		case flag != nil && flag.used:
			origin = flag.origin
		case r.file.find(bad.key) == nil && r.flags.find(propertyPrefix+bad.key) != nil:
			origin = r.flags.find(propertyPrefix + bad.key).origin
		}
	}
	return fmt.Errorf("%s: %w", origin, err)
}
