package configs

import (
	"os"
	"strings"
	"time"
)

// Load reads the zoo.cfg at path, and the myid and dynamicConfigFile that it leads to. jvmFlags is what
// the environment would pass to Java: its -Dkey=value words count as they do in ZooKeeper, and the rest
// is ignored. The warnings name the settings that have no effect.
func Load(path, jvmFlags string) (Config, []string, error) {
	file, err := readSettings(path)
	if err != nil {
		return Config{}, nil, err
	}
	r := &reader{path: path, file: file, flags: parseFlags(jvmFlags)}
	c := fileDefaults()
	r.refuseUnsupported()
	r.readStorage(&c)
	r.readTimes(&c)
	r.readLimits(&c)
	r.readAccess(&c)
	r.readFeatures(&c)
	own := r.readEnsemble(&c)
	hasClientPort := r.readClientAddress(&c, own)
	r.warnOfUnused()
	// A wrong myid also leaves a member without a client port, so it is reported first.
	if err := c.Validate(); err != nil && r.err == nil {
		r.err = r.locate(err, myidPath(c.DataDir))
	}
	if !hasClientPort {
		r.missing("clientPort", "add clientPort=2181, or end this server's server.N line with ;2181")
	}
	if r.err != nil {
		return Config{}, r.warnings, r.err
	}
	return c, r.warnings, nil
}

func (r *reader) readStorage(c *Config) {
	r.exact(r.file.take("dataDir"), &c.DataDir)
	r.exact(r.file.take("dataLogDir"), &c.DataLogDir)
	if c.DataDir == "" {
		r.missing("dataDir", "add a line such as dataDir=/var/lib/troupe")
	}
	mayCreate, autocreate := true, r.property("datadir.autocreate")
	r.boolean(autocreate, &mayCreate)
	for _, dir := range []string{c.DataDir, c.DataLogDir} {
		if mayCreate || dir == "" {
			continue
		}
		if _, err := os.Stat(dir); err != nil {
			r.fail(autocreate, "is false, and %v; mount or create that directory", err)
		}
	}

	r.raised(r.property("snapCount"), prefixed, 2, &c.SnapCount)
	r.raised(r.file.take("autopurge.snapRetainCount"), decimal, 3, &c.RetainSnapshots)
	if s := r.file.take("autopurge.purgeInterval"); s != nil {
		r.duration(s, decimal, time.Hour, &c.PurgeInterval)
		c.Purge, c.PurgeInterval = c.PurgeInterval > 0, max(c.PurgeInterval, 0)
	}
}

func (r *reader) readTimes(c *Config) {
	r.duration(r.file.take("tickTime"), decimal, time.Millisecond, &c.TickTime)
	r.number(r.file.take("initLimit"), decimal, &c.InitLimit)
	r.number(r.file.take("syncLimit"), decimal, &c.SyncLimit)
	r.sessionTimeout(r.file.take("minSessionTimeout"), &c.MinSessionTimeout)
	r.sessionTimeout(r.file.take("maxSessionTimeout"), &c.MaxSessionTimeout)
}

func (r *reader) sessionTimeout(s *setting, into *time.Duration) {
	r.duration(s, decimal, time.Millisecond, into)
	if *into == -time.Millisecond {
		*into = 0
	} else if s != nil && *into <= 0 {
		r.fail(s, "%s is too small; use 1 or more, or -1 for the default", s.value())
	}
}

func (r *reader) readLimits(c *Config) {
	r.limit(r.file.take("clientPortListenBacklog"), decimal, &c.ListenBacklog)
	r.limit(r.file.take("maxClientCnxns"), decimal, &c.MaxClientCnxns)
	r.limit(r.property("maxCnxns"), prefixed, &c.MaxCnxns)
	r.number(r.flagOnly("jute.maxbuffer"), prefixed, &c.MaxFrameBytes)
}

func (r *reader) readAccess(c *Config) {
	if s := r.property("4lw.commands.whitelist"); s != nil {
		c.FourLetterWords = nil
		for word := range strings.SplitSeq(s.value(), ",") {
			if word = strings.TrimSpace(word); word == "*" || len(word) == 4 {
				c.FourLetterWords = append(c.FourLetterWords, word)
			} else if word != "" {
				r.warn(s, "%q is no four-letter word; put commas between words, and no quotes", word)
			}
		}
	}
	r.exact(r.property(superDigestKey), &c.SuperDigest)

	skip, s := "no", r.property("skipACL")
	r.exact(s, &skip)
	c.SkipACL = skip == "yes"
	if skip != "yes" && skip != "no" {
		r.warn(s, "ACLs are checked, as in ZooKeeper; only the value yes turns that off")
	}
}

func (r *reader) readFeatures(c *Config) {
	r.boolean(r.property("extendedTypesEnabled"), &c.ExtendedTypes)
	r.boolean(r.property("enforceQuota"), &c.EnforceQuota)
	r.boolean(r.file.take("localSessionsEnabled"), &c.LocalSessions)
	r.boolean(r.file.take("localSessionsUpgradingEnabled"), &c.LocalSessionsUpgrading)
	r.boolean(r.flagOnly("readonlymode.enabled"), &c.ReadOnlyMode)
	r.duration(r.flagOnly("znode.container.checkIntervalMs"), prefixed, time.Millisecond, &c.ContainerCheckInterval)
	r.number(r.flagOnly("znode.container.maxPerMinute"), prefixed, &c.ContainerMaxPerMinute)
	r.duration(r.flagOnly("znode.container.maxNeverUsedIntervalMs"), prefixed, time.Millisecond, &c.ContainerMaxNeverUsed)
}
