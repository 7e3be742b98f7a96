package dump

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/troupe/troupe/internal/client"
	"github.com/troupe/troupe/internal/wire"
)

// maxLifetime is the longest TTL that a server accepts.
const maxLifetime = 1<<40 - 1

// line holds the JSON of each field of a line, or nil where the line has none.
type line struct {
	Dump, Format                                               field
	Path, Data, Base64, ACL, Kind, TTL, Sequential, Unreadable field
}

// field is a value that is decoded later. It refuses to be given twice, which encoding/json would let pass.
type field []byte

// UnmarshalJSON keeps the value.
func (f *field) UnmarshalJSON(value []byte) error {
	if *f != nil {
		return errors.New("a field is there twice")
	}
	*f = bytes.Clone(value)
	return nil
}

// decode returns the zero value for a field that is missing or null.
func decode[T string | []string | bool | int64](f field, name, want string) (value T, err error) {
	if f != nil && json.Unmarshal(f, &value) != nil {
		err = fmt.Errorf("%q must be %s", name, want)
	}
	return value, err
}

func (f field) text(name string) (string, error) {
	if len(f) > 0 && f[0] == '"' && bytes.IndexByte(f, '\\') < 0 {
		return string(f[1 : len(f)-1]), nil // Most strings have no escape, and this halves the time for a line.
	}
	return decode[string](f, name, "a string in double quotes")
}

func (f field) isNull() bool { return f == nil || string(f) == "null" }

func parseLine(text []byte) (l line, err error) {
	switch {
	case bytes.ContainsRune(text, utf8.RuneError):
		return l, errors.New("it is not UTF-8; save the file as UTF-8")
	case text[0] != '{':
		return l, fmt.Errorf(`it begins with %.20q, and is not a JSON object such as {"path":"/a","data":"text"}`, text)
	}
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&l); err != nil {
		return l, fmt.Errorf("it is not a whole and valid line: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if rest := text[decoder.InputOffset():]; len(rest) > 0 {
		return l, fmt.Errorf("%.20q follows its closing brace", rest)
	}
	return l, nil
}

// aclCache lets the nodes with the same list share it.
type aclCache map[string][]wire.ACL

func (c aclCache) parse(f field) ([]wire.ACL, error) {
	if list, known := c[string(f)]; known || f == nil {
		return list, nil
	}
	texts, err := decode[[]string](f, "acl", `a list such as ["world:anyone:r"]`)
	if err != nil {
		return nil, err
	}
	list, err := parseACL(texts)
	if err == nil {
		c[string(f)] = list
	}
	return list, err
}

func (l *line) node(acls aclCache) (n Node, err error) {
	if l.Path == nil || l.Format != nil {
		return n, errors.New(`it is neither a node, which has a "path", nor a mark`)
	}
	if n.Path, err = l.Path.text("path"); err != nil {
		return n, err
	}
	if err := client.CheckPath(n.Path); err != nil {
		// The message may hold the path's control characters.
		return n, fmt.Errorf("no node can have the path %q: %q", n.Path, err.Error())
	}
	if l.Unreadable != nil {
		return n, fmt.Errorf("%s could not be read for this dump; dump it again without that cause, or remove the line to go without it", n.Path)
	}
	if n.Data, err = l.data(); err != nil {
		return n, err
	}
	if n.ACL, err = acls.parse(l.ACL); err != nil {
		return n, err
	}
	if n.Kind, n.Lifetime, err = l.kind(); err != nil {
		return n, err
	}
	n.IsSequential, err = decode[bool](l.Sequential, "sequential", "true or false")
	if _, has := SequenceNumber(n.Path); n.IsSequential && !has {
		return n, errors.New(`it says "sequential", but the name does not end in a sequence number of ten digits`)
	}
	return n, err
}

func (l *line) data() ([]byte, error) {
	switch {
	case l.Data != nil && l.Base64 != nil:
		return nil, errors.New(`it has both "data" and "base64"`)
	case !l.Base64.isNull():
		text, err := l.Base64.text("base64")
		if err != nil {
			return nil, err
		}
		return base64.StdEncoding.AppendDecode([]byte{}, []byte(text))
	case l.Data.isNull():
		return nil, nil
	}
	text, err := l.Data.text("data")
	if strings.ContainsRune(text, utf8.RuneError) {
		return nil, errors.New(`"data" has an escape that stands for a broken character; use "base64" for such bytes`)
	}
	return append([]byte{}, text...), err
}

func (l *line) kind() (Kind, wire.Millis, error) {
	text, err := l.Kind.text("kind")
	if err != nil {
		return Plain, 0, err
	}
	lifetime, err := decode[int64](l.TTL, "ttl", "a whole number of milliseconds")
	kind := Kind(strings.ToLower(text))
	switch {
	case err != nil:
	case kind != Plain && kind != Container && kind != TTL && kind != Ephemeral:
		err = fmt.Errorf("the kind %q is none of container, ttl and ephemeral", text)
	case kind == TTL && (lifetime < 1 || lifetime > maxLifetime):
		err = fmt.Errorf(`the kind ttl needs a "ttl" from 1 to %d milliseconds`, maxLifetime)
	case kind != TTL && l.TTL != nil:
		err = errors.New(`"ttl" needs "kind":"ttl"`)
	}
	return kind, wire.Millis(lifetime), err
}
