package kerberos

import (
	"os"
	"slices"
	"strings"
	"testing"
	"time"
)

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func writeFiles(t *testing.T, files map[string]string) {
	t.Chdir(t.TempDir())
	must(t, os.Mkdir("d", 0o700))
	for path, text := range files {
		must(t, os.WriteFile(path, []byte(text), 0o600))
	}
}

func kdcsOf(c *Config, realm string) []string {
	for _, r := range c.forClient(nil).Realms {
		if r.Realm == realm {
			return r.KDC
		}
	}
	return nil
}

func TestConfigAsDistributionsWriteIt(t *testing.T) {
	writeFiles(t, map[string]string{
		"krb5.conf": strings.ReplaceAll(`includedir d
[libdefaults]
	dns_canonicalize_hostname = fallback
	default_realm = LATER
	clockskew = 2m # two minutes
[realms]
 HOME =
 {
	kdc = one
	auth_to_local_names = {
		kdc = nobody
	}
	KDC = [::1]:89
 }
[domain_realm]
	.example.com = HOME
	ad.example.com = AD
`, "\n", "\r\n"),
		"d/ipa.conf":     "[libdefaults]\ndefault_realm=HOME\n[realms]\nHOME={\nkdc=zero:1\n}",
		"d/a.conf.saved": "[libdefaults]\ndefault_realm=OLD",
	})
	c, err := ReadConfig("krb5.conf", nil)
	must(t, err)
	if kdcs := kdcsOf(c, "HOME"); c.DefaultRealm() != "HOME" || c.clockSkew != 2*time.Minute || !slices.Equal(kdcs, []string{"zero:1", "one:88", "[::1]:89"}) {
		t.Errorf("got %+v and %q", c, kdcs)
	}
	for host, want := range map[string]string{"a.b.Example.com": "HOME", "ad.example.com": "AD", "x.ad.example.com": "AD", "example.com": ""} {
		if got := c.realmOf(host); got != want {
			t.Errorf("%s is in %q, want %q", host, got, want)
		}
	}
	c, err = ReadConfig("krb5.conf", map[string]string{"java.security.krb5.realm": "FLAG", "java.security.krb5.kdc": "a:b:89:10.0.0.1"})
	must(t, err)
	if !slices.Equal(kdcsOf(c, "FLAG"), []string{"a:88", "b:89", "10.0.0.1:88"}) {
		t.Errorf("by flags: got %q", kdcsOf(c, "FLAG"))
	}
}

func TestValuesAsJavaReadsThem(t *testing.T) {
	writeFiles(t, map[string]string{
		"krb5.conf": "[libdefaults]\ndefault_realm = 'HOME'\n[realms]\nHOME = {\nkdc = one,two:89\nkdc = three, four\n}",
	})
	c, err := ReadConfig("krb5.conf", nil)
	must(t, err)
	if kdcs := kdcsOf(c, "HOME"); c.DefaultRealm() != "HOME" || !slices.Equal(kdcs, []string{"one:88", "two:89", "three:88", "four:88"}) {
		t.Errorf("got the realm %q and the KDCs %q", c.DefaultRealm(), kdcs)
	}
}

func TestABraceMayOpenOnTheNextLine(t *testing.T) {
	for _, text := range []string{
		"[appdefaults]\npam =\n{\ndebug = false\n}\n[realms]\nHOME = {\nkdc = one\n}",
		"[realms]\nHOME = {\nauth_to_local_names =\n{\nkdc = nobody\n}\nkdc = one\n}",
		"[realms]\nHOME =\n# the main site\n{ kdc = one\n}",
	} {
		writeFiles(t, map[string]string{"krb5.conf": text})
		c, err := ReadConfig("krb5.conf", nil)
		if err != nil {
			t.Errorf("%q: %v", text, err)
		} else if kdcs := kdcsOf(c, "HOME"); !slices.Equal(kdcs, []string{"one:88"}) {
			t.Errorf("%q: got %q", text, kdcs)
		}
	}
}

func TestBadConfigs(t *testing.T) {
	for text, want := range map[string]string{
		"include krb5.conf": "includes itself", "include absent": "open absent", "[realms]\nHOME": "line 2",
		"[libdefaults]\nclockskew = soon": "clockskew",
	} {
		writeFiles(t, map[string]string{"krb5.conf": text})
		if _, err := ReadConfig("krb5.conf", nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v", text, err)
		}
	}
}
