package configs

import (
	"slices"
	"strings"

	"github.com/troupe/troupe/internal/security/auth"
	"github.com/troupe/troupe/internal/security/jaas"
	"github.com/troupe/troupe/internal/security/kerberos"
	"github.com/troupe/troupe/internal/security/sasl"
)

// Auth is the settings for SASL, required authentication, session passwords and the audit log.
type Auth struct {
	// JAASFile holds the users and the Kerberos logins (-Djava.security.auth.login.config).
	JAASFile string
	// JAASProperties are what a ${name} in JAASFile stands for. They may hold secrets (all -D flags).
	JAASProperties map[string]string
	// Krb5File is the Kerberos configuration. Empty means /etc/krb5.conf (-Djava.security.krb5.conf).
	Krb5File string

	// ServerSection is the section of JAASFile that clients are checked with. Empty means Server, and
	// that clients have no SASL if there is none (sasl.serverconfig).
	ServerSection string
	// SASLProvider lets ACLs name the scheme sasl. Give all members the same (authProvider.N).
	SASLProvider bool
	// AllowFailedClients serves a client anonymously after its SASL login has failed (allowSaslFailedClients).
	AllowFailedClients bool
	// AuthToLocal is the rules that shorten a principal. Empty means DEFAULT (security.auth_to_local).
	AuthToLocal string
	// RemoveHost leaves the host out of a shortened principal (kerberos.removeHostFromPrincipal).
	RemoveHost bool
	// RemoveRealm leaves the realm out of a shortened principal (kerberos.removeRealmFromPrincipal).
	RemoveRealm bool
	// SuperUsers are the SASL names that pass every ACL (superUser, superUser.*).
	SuperUsers []string
	// SuperPassword replaces the password of user_super in JAASFile (SASLAuthenticationProvider.superPassword).
	SuperPassword string
	// AnySASLUser is a name that stands for every SASL user in an ACL. Empty means that there is none (letAnySaslUserDoX).
	AnySASLUser string

	// NoDigest turns the scheme digest off (DigestAuthenticationProvider.enabled=false).
	NoDigest bool
	// DigestAlgorithm is Java's name for the hash of digest passwords. Empty means SHA-1. Give all members the same
	// (DigestAuthenticationProvider.digestAlg).
	DigestAlgorithm string
	// EnsembleProvider lets a client say which ensemble it wants, by the scheme ensemble (authProvider.N).
	EnsembleProvider bool
	// EnsembleNames are the names that such a client may say. Empty means any (ensembleAuthName).
	EnsembleNames []string

	// RequiredSchemes refuses a client that has authenticated with none of these schemes. Empty means that all
	// clients are served (enforce.auth.enabled with enforce.auth.schemes; sessionRequireClientSASLAuth).
	RequiredSchemes []string
	// Quorum is SASL between members (quorum.auth.*).
	Quorum QuorumSASL
	// SessionSecretFile holds the secret from which session passwords are derived. All members need the same file,
	// so none can run Java. Empty means ZooKeeper's passwords, which anyone can compute from the session id
	// (sessionSecretFile).
	SessionSecretFile string
	// Audit logs each write that a client of this server asks for, and its result (audit.enable).
	Audit bool
}

// QuorumSASL is the settings for SASL between members.
type QuorumSASL = sasl.QuorumSettings

const (
	saslProviderClass = authPackage + "SASLAuthenticationProvider"

	serverSectionKey    = "sasl.serverconfig"
	allowFailedKey      = "allowSaslFailedClients"
	authToLocalKey      = "security.auth_to_local"
	removeHostKey       = "kerberos.removeHostFromPrincipal"
	removeRealmKey      = "kerberos.removeRealmFromPrincipal"
	canonicalizeKey     = "kerberos.canonicalizeHostNames"
	anySASLUserKey      = "letAnySaslUserDoX"
	superUserKey        = "superUser"
	superPasswordKey    = "SASLAuthenticationProvider.superPassword"
	requireSASLKey      = "sessionRequireClientSASLAuth"
	enforceKey          = "enforce.auth.enabled"
	schemesKey          = "enforce.auth.schemes"
	sessionSecretKey    = "sessionSecretFile"
	auditKey            = "audit.enable"
	quorumSASLKey       = "quorum.auth.enableSasl"
	learnerRequiresKey  = "quorum.auth.learnerRequireSasl"
	serverRequiresKey   = "quorum.auth.serverRequireSasl"
	learnerSectionKey   = "quorum.auth.learner.saslLoginContext"
	quorumSectionKey    = "quorum.auth.server.saslLoginContext"
	servicePrincipalKey = "quorum.auth.kerberos.servicePrincipal"
)

func (r *reader) readAuth(a *Auth) {
	r.filePath(r.flags.take(jaas.Property), &a.JAASFile)
	r.filePath(r.flagOnly(kerberos.ConfigProperty), &a.Krb5File)
	if a.JAASFile != "" {
		a.JAASProperties = map[string]string{}
		for _, s := range r.flags {
			if s.conflict == "" {
				a.JAASProperties[s.name] = s.raw
			}
			// Package kerberos reads these flags from JAASProperties. Marking them as used makes a conflict in one
			// an error.
			s.used = s.used || strings.HasPrefix(s.name, "java.security.krb5.")
		}
	}
	r.readClientSASL(a)
	r.readProviders(a)
	r.readRequiredSchemes(a)
	r.boolean(r.key(quorumSASLKey), &a.Quorum.Enabled)
	r.boolean(r.key(learnerRequiresKey), &a.Quorum.LearnerRequires)
	r.boolean(r.key(serverRequiresKey), &a.Quorum.ServerRequires)
	r.text(r.key(learnerSectionKey), &a.Quorum.LearnerSection)
	r.text(r.key(quorumSectionKey), &a.Quorum.ServerSection)
	r.text(r.key(servicePrincipalKey), &a.Quorum.ServicePrincipal)
	r.lenientBoolean(r.property(canonicalizeKey), &a.Quorum.CanonicalizeHosts)
	secret := r.property(sessionSecretKey)
	r.filePath(secret, &a.SessionSecretFile)
	if secret != nil && a.SessionSecretFile == "" {
		r.fail(secret, "is empty; name the file, or remove this setting")
	}
	r.boolean(r.property(auditKey), &a.Audit)
	r.refuseMisplacedAuth()
}

func (r *reader) readClientSASL(a *Auth) {
	r.text(r.property(serverSectionKey), &a.ServerSection)
	r.lenientBoolean(r.property(allowFailedKey), &a.AllowFailedClients)
	r.text(r.property(authToLocalKey), &a.AuthToLocal)
	r.caseSensitiveBoolean(r.property(removeHostKey), &a.RemoveHost)
	r.caseSensitiveBoolean(r.property(removeRealmKey), &a.RemoveRealm)
	r.verbatim(r.property(superPasswordKey), &a.SuperPassword)
	r.verbatim(r.property(anySASLUserKey), &a.AnySASLUser)
	if r.takeProvider(saslProviderClass) {
		a.SASLProvider = true
	}
	r.known = append(r.known, superUserKey)
	for _, s := range r.unused() {
		if key := s.propertyName(); key == superUserKey || strings.HasPrefix(key, superUserKey+".") {
			var name string
			r.verbatim(r.property(key), &name)
			if name != "" {
				a.SuperUsers = append(a.SuperUsers, name)
			}
		}
	}
}

// propertyName is the key as zoo.cfg would have it.
func (s *setting) propertyName() string {
	if s.isFlag() {
		return strings.TrimPrefix(s.name, propertyPrefix)
	}
	return s.name
}

// caseSensitiveBoolean reads a switch for which Java accepts only "true" in lower case. Reading it differently
// would give a client different principal names on Java and troupe members.
func (r *reader) caseSensitiveBoolean(s *setting, into *bool) {
	if s == nil {
		return
	}
	*into = s.raw == "true"
	if !*into && !strings.EqualFold(s.value(), "false") {
		r.warn(s, "%q counts as false, as in ZooKeeper; write just true, in lower case", s.raw)
	}
}

func (r *reader) readRequiredSchemes(a *Auth) {
	var requireSASL, enforce bool
	r.boolean(r.property(requireSASLKey), &requireSASL)
	r.boolean(r.property(enforceKey), &enforce)
	switch {
	case requireSASL:
		a.RequiredSchemes = []string{auth.SchemeSASL}
	case enforce:
		var list string
		r.text(r.property(schemesKey), &list)
		a.RequiredSchemes = strings.Fields(strings.ReplaceAll(list, ",", " "))
		if len(a.RequiredSchemes) == 0 {
			r.missing(schemesKey, enforceKey+" needs a list such as sasl,x509")
		}
	}
}

// refuseMisplacedAuth fails on an authentication setting that ZooKeeper would silently ignore.
func (r *reader) refuseMisplacedAuth() {
	r.refuseMisplaced(requireSASLKey, enforceKey, sessionSecretKey, auditKey, quorumSASLKey, learnerRequiresKey, serverRequiresKey)
	for _, s := range slices.Concat(r.file, r.flags) {
		if !s.used && strings.TrimPrefix(strings.ToLower(s.name), propertyPrefix) == jaas.Property {
			r.fail(s, "has no effect here, as in ZooKeeper; put -D%s=FILE in SERVER_JVMFLAGS", jaas.Property)
		}
	}
}

func (list settings) usedProperty(key string) *setting {
	if s := list.find(propertyPrefix + key); s != nil && s.used {
		return s
	}
	return nil
}

// warnOfUnusedJAAS warns of a JAAS file with no section for a server. That is not an error, since JVMFLAGS may
// name a file that is meant for zkCli.
func (r *reader) warnOfUnusedJAAS(c Config) {
	if r.err != nil || c.Auth.JAASFile == "" {
		return
	}
	if loaded, err := LoadCredentials(c); err == nil && loaded.Clients == nil && loaded.Quorum == nil {
		r.warn(r.flags.find(jaas.Property), "has no effect: the file has no section %s, so clients cannot log in with SASL", defaultServerSection)
	}
}

func describeAuth(a Auth, printLine linePrinter) {
	printIfSet := func(key, value string) {
		if value != "" {
			printLine("%s=%s", key, strings.ReplaceAll(value, `\`, `\\`))
		}
	}
	if a.SASLProvider {
		printLine("authProvider.sasl=%s", saslProviderClass)
	}
	describeProviders(a, printLine)
	printIfSet(anySASLUserKey, a.AnySASLUser)
	if a.JAASFile != "" {
		printLine("# -D%s=%s", jaas.Property, a.JAASFile)
		printIfSet("# -D"+kerberos.ConfigProperty, a.Krb5File)
		printIfSet(serverSectionKey, a.ServerSection)
		printIfSet(authToLocalKey, a.AuthToLocal)
		printLine("%s=%t\n%s=%t\n%s=%t", allowFailedKey, a.AllowFailedClients, removeHostKey, a.RemoveHost, removeRealmKey, a.RemoveRealm)
	}
	for i, name := range a.SuperUsers {
		printLine("%s.%d=%s", superUserKey, i+1, name)
	}
	if a.SuperPassword != "" {
		printLine("# %s: set, and hidden here", superPasswordKey)
	}
	printLine("%s=%t", enforceKey, len(a.RequiredSchemes) > 0)
	printIfSet(schemesKey, strings.Join(a.RequiredSchemes, ","))
	if q := a.Quorum; q.Enabled {
		printLine("%s=true\n%s=%t\n%s=%t", quorumSASLKey, learnerRequiresKey, q.LearnerRequires, serverRequiresKey, q.ServerRequires)
		printIfSet(learnerSectionKey, q.LearnerSection)
		printIfSet(quorumSectionKey, q.ServerSection)
		printIfSet(servicePrincipalKey, q.ServicePrincipal)
		printLine("%s=%t", canonicalizeKey, q.CanonicalizeHosts)
	}
	printIfSet(sessionSecretKey, a.SessionSecretFile)
	printLine("%s=%t", auditKey, a.Audit)
}
