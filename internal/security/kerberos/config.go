package kerberos

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/jcmturner/gokrb5/v8/config"
)

// ConfigProperty is the Java property that names krb5.conf.
const ConfigProperty = "java.security.krb5.conf"

// Config is what we use of krb5.conf. gokrb5's own reader is not used: it follows no include, and
// refuses values that distributions ship.
type Config struct {
	// relations holds the values in their order, under keys such as "realms EXAMPLE.COM kdc".
	relations map[string][]string
	clockSkew time.Duration
	udpLimit  int
}

// ReadConfig reads a krb5.conf, or with no path the system's if there is one. Java's properties for
// the realm and its KDCs win over the file.
func ReadConfig(path string, properties map[string]string) (*Config, error) {
	c := &Config{relations: map[string][]string{}}
	if realm := properties["java.security.krb5.realm"]; realm != "" {
		c.relations["libdefaults default_realm"] = []string{realm}
	}
	file := cmp.Or(path, "/etc/krb5.conf")
	if _, err := os.Stat(file); path != "" || !errors.Is(err, fs.ErrNotExist) {
		if err := c.read(file, nil); err != nil {
			return nil, err
		}
	}
	if kdcs := properties["java.security.krb5.kdc"]; kdcs != "" {
		// A colon separates hosts here, unless a port follows it.
		c.relations["realms "+c.DefaultRealm()+" kdc"] = regexp.MustCompile(`[^:]+(:\d+(:|$))?`).FindAllString(kdcs, -1)
	}
	skew := cmp.Or(c.setting("clockskew"), "300")
	if _, err := strconv.Atoi(skew); err == nil {
		skew += "s"
	}
	var err error
	if c.clockSkew, err = time.ParseDuration(skew); err != nil || c.clockSkew <= 0 {
		return nil, fmt.Errorf("%s: clockskew must be a number of seconds above 0", file)
	}
	if c.udpLimit, err = strconv.Atoi(cmp.Or(c.setting("udp_preference_limit"), "1465")); err != nil {
		return nil, fmt.Errorf("%s: udp_preference_limit must be a number", file)
	}
	return c, nil
}

// read parses the file at path. including lists the files that include it, to detect a cycle.
func (c *Config) read(path string, including []string) error {
	if slices.Contains(including, path) {
		return fmt.Errorf("%s includes itself", path)
	}
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	var scope []string
	var bareKey string // That of the last "key =" with no value, whose brace may open a later line.
	for i, line := range strings.Split(strings.TrimPrefix(string(text), "\uFEFF"), "\n") {
		line = strings.TrimSpace(line)
		if rest, opens := strings.CutPrefix(line, "{"); opens && bareKey != "" {
			scope = append(scope, bareKey)
			bareKey = ""
			line = strings.TrimSpace(rest)
		}
		directive, argument, _ := strings.Cut(strings.ReplaceAll(line, "\t", " "), " ")
		key, value, isRelation := strings.Cut(line, "=")
		key, value = strings.TrimSpace(key), strings.Trim(value, " \t\"'")
		switch {
		case line == "" || line[0] == '#' || line[0] == ';' || line == "{":
		case directive == "include" || directive == "includedir":
			if err := c.include(strings.TrimSpace(argument), directive == "includedir", append(including, path)); err != nil {
				return err
			}
		case line[0] == '[':
			section, _, _ := strings.Cut(line[1:], "]")
			scope = []string{strings.ToLower(section)}
		case len(scope) == 0:
		case line[0] == '}' && len(scope) > 1:
			scope = scope[:len(scope)-1]
		case !isRelation:
			return fmt.Errorf("%s: line %d: expected key = value", path, i+1)
		case strings.HasPrefix(value, "{"):
			scope = append(scope, key)
		case value == "":
			bareKey = key
		default:
			key = strings.Join(scope, " ") + " " + strings.ToLower(key)
			c.relations[key] = append(c.relations[key], splitValues(value)...)
		}
	}
	return nil
}

var (
	trailingComment = regexp.MustCompile(`\s[#;].*`)
	// includedName leaves out the copies that editors and package managers make.
	includedName = regexp.MustCompile(`^([\w-]+|[^.].*\.conf)$`)
)

// splitValues splits a relation's value at blanks and commas, as Java does.
func splitValues(text string) []string {
	text = trailingComment.ReplaceAllString(text, "")
	return strings.Fields(strings.ReplaceAll(text, ",", " "))
}

func (c *Config) include(path string, isDirectory bool, including []string) error {
	if !isDirectory {
		return c.read(path, including)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if err == nil && !entry.IsDir() && includedName.MatchString(entry.Name()) {
			err = c.read(filepath.Join(path, entry.Name()), including)
		}
	}
	return err
}

func (c *Config) first(key string) string { return cmp.Or(c.relations[key]...) }

func (c *Config) setting(name string) string { return c.first("libdefaults " + name) }

// DefaultRealm is empty if there is none.
func (c *Config) DefaultRealm() string { return c.setting("default_realm") }

// realmOf looks a host up in [domain_realm], and then each domain above it.
func (c *Config) realmOf(host string) string {
	for name := strings.ToLower(host); name != ""; {
		_, above, _ := strings.Cut(name, ".")
		if realm := cmp.Or(c.first("domain_realm "+name), c.first("domain_realm ."+above)); realm != "" {
			return realm
		}
		name = above
	}
	return ""
}

// forClient returns a new value each time, because gokrb5 shuffles the KDCs in place.
func (c *Config) forClient(keyTypes []int32) *config.Config {
	out := config.New()
	d := &out.LibDefaults
	d.DefaultRealm = c.DefaultRealm()
	d.Clockskew = c.clockSkew
	d.UDPPreferenceLimit = max(c.udpLimit, 1)
	d.DNSLookupKDC = !slices.Contains([]string{"false", "no", "off", "0"}, strings.ToLower(c.setting("dns_lookup_kdc")))
	d.DefaultTktEnctypeIDs = keyTypes
	d.DefaultTGSEnctypeIDs = aesKeyTypes()
	for key, values := range c.relations {
		if scope := strings.Fields(key); len(scope) == 3 && scope[0] == "realms" && scope[2] == "kdc" {
			realm := config.Realm{Realm: scope[1]}
			for _, kdc := range values {
				kdc = strings.TrimSuffix(kdc, ":")
				if _, _, err := net.SplitHostPort(kdc); err != nil {
					kdc = net.JoinHostPort(strings.Trim(kdc, "[]"), "88")
				}
				realm.KDC = append(realm.KDC, kdc)
			}
			out.Realms = append(out.Realms, realm)
		}
	}
	return out
}
