package configs

import (
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/troupe/troupe/internal/jvm"
)

// Load is LoadWithFlags for a line of flags, as a script would pass it to Java.
func Load(path, jvmFlags string) (Config, []string, error) {
	flags, err := jvm.Parse(flagsOrigin, jvmFlags)
	if err != nil {
		return Config{}, nil, err
	}
	return LoadWithFlags(path, flags)
}

// LoadWithFlags reads the zoo.cfg at path, and the myid and dynamicConfigFile that it leads to. The flags
// count as they do in ZooKeeper. The warnings name the settings that have no effect.
func LoadWithFlags(path string, flags jvm.Flags) (Config, []string, error) {
	c, r := read(path, flags)
	return r.finish(c)
}

// ApplyFlags is LoadWithFlags for a server that has no zoo.cfg, and starts from base.
func ApplyFlags(base Config, flags jvm.Flags) (Config, []string, error) {
	r := &reader{path: "a zoo.cfg", flags: flagSettings(flags)}
	r.readServer(&base)
	r.readTLS(&base)
	r.runFinalChecks(&base)
	return r.finish(base)
}

func (r *reader) finish(c Config) (Config, []string, error) {
	r.checkStores(c)
	r.refuseConflicts()
	if r.err != nil {
		return Config{}, r.warnings, r.err
	}
	return c, r.warnings, nil
}

// refuseConflicts fails on a flag that is used and has different values in different places. This error replaces
// any earlier one, which the wrong value may have caused.
func (r *reader) refuseConflicts() {
	for _, s := range r.flags {
		name, isProperty := strings.CutPrefix(s.name, propertyPrefix)
		overridden := isProperty && r.file.find(name) != nil
		if s.used && s.conflict != "" && !overridden {
			r.err = errors.New(s.describe("%s", s.conflict))
			return
		}
	}
}

// Location is where a server keeps its data and takes its clients.
type Location struct {
	DataDir, DataLogDir, ClientHost string
	// ClientPort is 0 if zoo.cfg does not fix it.
	ClientPort int
	// Secure says that the server has only a secure port. ClientHost and ClientPort then describe that port.
	Secure bool
}

// Locate reads the directories and the client address from a zoo.cfg. It ignores other errors, so that a running
// server can still be stopped or queried after a bad edit of the file.
func Locate(path string) (Location, error) {
	c, r := read(path, nil)
	if c.DataDir == "" {
		return Location{}, r.err
	}
	if !c.ServesPlainText() {
		return Location{c.DataDir, c.DataLogDir, c.SecureClientHost, c.SecureClientPort, true}, nil
	}
	return Location{c.DataDir, c.DataLogDir, c.ClientHost, c.ClientPort, false}, nil
}

// read parses a zoo.cfg to its end, and leaves the first error in the reader.
func read(path string, flags jvm.Flags) (Config, *reader) {
	file, err := readSettings(path)
	r := &reader{path: path, file: file, flags: flagSettings(flags), err: err}
	c := fileDefaults()
	c.File = path
	r.readServer(&c)
	own := r.readEnsemble(&c)
	hasClientPort := r.readClientAddresses(&c, own)
	r.readTLS(&c)
	r.runFinalChecks(&c)
	if !hasClientPort {
		r.missing("clientPort", "add clientPort=2181, or end this server's server.N line with ;2181")
	}
	return c, r
}

// readServer reads all but the membership, the client ports and TLS.
func (r *reader) readServer(c *Config) {
	r.readAuth(&c.Auth)
	r.readX509Provider(c)
	r.readFeatures(c)
	r.refuseUnsupported(c)
	r.readStorage(c)
	r.readTimes(c)
	r.readLimits(c)
	r.readMemory(c)
	r.readAccess(c)
	r.readAdmin(c)
	r.readLogLevel(c)
}

// runFinalChecks runs the checks that need all of ZooKeeper's own settings to have been read.
func (r *reader) runFinalChecks(c *Config) {
	r.readJDK(c)
	r.warnOfComments()
	r.warnOfRepeats()
	r.warnOfUnused()
	// A wrong myid also leaves a member without a client port, so it is reported first.
	if err := c.Validate(); err != nil && r.err == nil {
		r.err = r.withOrigin(err, myidPath(c.DataDir))
	}
	r.warnOfUnusedJAAS(*c)
}

// warnOfComments warns of a # comment after a value. Where dropping it could change the meaning, as in a path,
// reader.verbatim has failed already.
func (r *reader) warnOfComments() {
	for _, s := range slices.Concat(r.file, r.dynamic) {
		if s.used && s.raw != s.value() && r.err == nil {
			r.warn(s, "troupe drops the # comment after the value, but ZooKeeper does not; move it to a line of its own")
		}
	}
}

// warnOfRepeats names no value, since it may be a secret.
func (r *reader) warnOfRepeats() {
	for _, s := range slices.Concat(r.file, r.dynamic) {
		if s.used && s.hidesAnother {
			r.warn(s, "is set more than once, and only the last line counts, as in ZooKeeper; remove the others")
		}
	}
}

func (r *reader) readStorage(c *Config) {
	r.filePath(r.key("dataDir"), &c.DataDir)
	r.filePath(r.key("dataLogDir"), &c.DataLogDir)
	if c.DataDir == "" {
		r.missing("dataDir", "add a line such as dataDir=/var/lib/troupe")
	}
	r.readAutocreate(c)
	r.readBackup(&c.Backup)
	r.numberAtLeast(r.property("snapCount"), prefixed, 2, &c.SnapCount)
	r.millis(r.property("verifyInterval"), decimal, &c.VerifyInterval)
	retainCount, purgeInterval := r.key("autopurge.snapRetainCount"), r.key("autopurge.purgeInterval")
	r.numberAtLeast(retainCount, decimal, 3, &c.RetainSnapshots)
	if purgeInterval != nil {
		r.interval(purgeInterval, &c.PurgeInterval)
		c.Purge = c.PurgeInterval > 0
		c.PurgeInterval = max(c.PurgeInterval, 0)
	}
	r.readHistory(c, retainCount != nil || purgeInterval != nil)
}

func (r *reader) readTimes(c *Config) {
	r.millis(r.key("tickTime"), decimal, &c.TickTime)
	r.number(r.key("initLimit"), decimal, &c.InitLimit)
	r.number(r.key("syncLimit"), decimal, &c.SyncLimit)
	r.millis(r.property("leaderTimeout"), decimal, &c.LeaderTimeout)
	r.millis(r.property("slowRequestThreshold"), decimal, &c.SlowRequestThreshold)
	r.sessionTimeout(r.key("minSessionTimeout"), &c.MinSessionTimeout)
	r.sessionTimeout(r.key("maxSessionTimeout"), &c.MaxSessionTimeout)
}

func (r *reader) sessionTimeout(s *setting, into *time.Duration) {
	r.millis(s, decimal, into)
	if *into == -time.Millisecond {
		*into = 0
	} else if s != nil && *into <= 0 {
		r.fail(s, "%s is too small; use 1 or more, or -1 for the default", s.value())
	}
}

func (r *reader) readLimits(c *Config) {
	r.limit(r.key("clientPortListenBacklog"), decimal, &c.ListenBacklog)
	r.limit(r.key("maxClientCnxns"), decimal, &c.MaxClientCnxns)
	r.limit(r.property("maxCnxns"), prefixed, &c.MaxCnxns)
	r.number(r.flagOnly("jute.maxbuffer"), prefixed, &c.MaxFrameBytes)
	r.numberAtLeast(r.property("jute.maxbuffer.extrasize"), prefixed, minExtraBytes, &c.ExtraTxnBytes)
}

// KnownWords returns the four-letter words that a server can answer.
func KnownWords() []string {
	return strings.Fields("conf cons crst dirs dump envi gtmk hash hlth isro mntr ruok srst srvr stat stmk wchc wchp wchs")
}

func (r *reader) readAccess(c *Config) {
	if s := r.property("4lw.commands.whitelist"); s != nil {
		c.FourLetterWords = nil
		for word := range strings.SplitSeq(s.value(), ",") {
			if word = strings.TrimSpace(word); word == "*" || slices.Contains(KnownWords(), word) {
				c.FourLetterWords = append(c.FourLetterWords, word)
			} else if len(word) == 4 {
				r.warn(s, "%q has no effect: troupe knows no such word, only %s", word, strings.Join(KnownWords(), ", "))
			} else if word != "" {
				r.warn(s, "%q is no four-letter word; put commas between words, and no quotes", word)
			}
		}
	}
	r.verbatim(r.property(superDigestKey), &c.SuperDigest)

	skip := "no"
	s := r.property("skipACL")
	r.verbatim(s, &skip)
	c.SkipACL = skip == "yes"
	if skip != "yes" && skip != "no" {
		r.warn(s, "ACLs are checked, as in ZooKeeper; only the value yes turns that off")
	}
}

func (r *reader) readFeatures(c *Config) {
	r.lenientBoolean(r.property("extendedTypesEnabled"), &c.ExtendedTypes)
	r.lenientBoolean(r.property("enforceQuota"), &c.EnforceQuota)
	listsEphemerals := true
	r.lenientBoolean(r.property("closeSessionTxn.enabled"), &listsEphemerals)
	c.BareCloseSessions = !listsEphemerals
	r.boolean(r.key("localSessionsEnabled"), &c.LocalSessions)
	r.boolean(r.key("localSessionsUpgradingEnabled"), &c.LocalSessionsUpgrading)
	r.lenientBoolean(r.flagOnly("readonlymode.enabled"), &c.ReadOnlyMode)
	r.millis(r.flagOnly("znode.container.checkIntervalMs"), prefixed, &c.ContainerCheckInterval)
	r.number(r.flagOnly("znode.container.maxPerMinute"), prefixed, &c.ContainerMaxPerMinute)
	r.millis(r.flagOnly("znode.container.maxNeverUsedIntervalMs"), prefixed, &c.ContainerMaxNeverUsed)
}
