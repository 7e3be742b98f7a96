package shell

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/magiconair/properties"
)

const (
	tlsSwitch  = "zookeeper.client.secure"
	saslSwitch = "zookeeper.sasl.client"
)

// setting is a Java client's property and where it came from.
type setting struct{ value, source string }

// checkClientConfig reads what would configure zkCli: the -D flags in its variables, and then the
// file. It refuses what asks for TLS or SASL, so that nobody talks in the clear or anonymously by
// mistake. The warnings name the file's keys that have no effect.
func checkClientConfig(file string, getenv func(string) string) (warnings []string, err error) {
	settings := map[string]setting{}
	for _, variable := range []string{"CLIENT_JVMFLAGS", "JVMFLAGS"} {
		for word := range strings.FieldsSeq(getenv(variable)) {
			if property, ok := strings.CutPrefix(word, "-D"); ok {
				key, value, _ := strings.Cut(property, "=")
				settings[key] = setting{value, variable}
			}
		}
	}
	if file != "" {
		loader := properties.Loader{Encoding: properties.ISO_8859_1, DisableExpansion: true}
		loaded, err := loader.LoadFile(file)
		if err != nil {
			return nil, fmt.Errorf("-client-configuration: %w", err)
		}
		for key, value := range loaded.Map() {
			settings[key] = setting{strings.TrimSpace(value), file}
		}
	}
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		feature, offSwitch := securityFeature(key)
		switch source := settings[key].source; {
		case feature != "" && !strings.EqualFold(settings[offSwitch].value, "false"):
			return nil, fmt.Errorf("%s: %s asks for %s, which the shell does not provide; to connect without it, set %s=false",
				source, key, feature, offSwitch)
		case feature == "" && source == file && key != "jute.maxbuffer": // Replies have no limit to raise.
			warnings = append(warnings, fmt.Sprintf("%s: %s has no effect on this shell", file, key))
		}
	}
	return warnings, nil
}

// securityFeature returns what a key is a setting of, and the key that turns that off.
func securityFeature(key string) (feature, offSwitch string) {
	switch {
	case key == tlsSwitch, strings.HasPrefix(key, "zookeeper.ssl.") && !strings.HasPrefix(key, "zookeeper.ssl.quorum."):
		return "TLS", tlsSwitch
	case strings.HasPrefix(key, saslSwitch), key == "java.security.auth.login.config",
		key == "zookeeper.server.principal", key == "zookeeper.server.realm":
		return "SASL", saslSwitch
	}
	return "", ""
}
