package configs

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/security/peerauth"
	"github.com/troupe/troupe/internal/wire"
)

func myidPath(dataDir string) string { return filepath.Join(dataDir, "myid") }

// readEnsemble sets the membership and our id. It returns our server line, or the zero Member.
func (r *reader) readEnsemble(c *Config) membership.Member {
	given := r.readMembership()
	r.readEnsembleKeys(c)
	standalone := r.key("standaloneEnabled")
	peerType := r.key("peerType")
	r.boolean(standalone, &c.StandaloneEnabled)
	c.setActive(given)
	// This comes first, or a zoo.cfg that was cut down would make a member a standalone server beside the others' quorum.
	keptIsCurrent := r.readKept(c)
	// A leader with another standaloneEnabled can leave us with a single line, which may not even be ours.
	isReconfigured := c.isCommitted() && (c.ReconfigEnabled || keptIsCurrent)
	if len(given.Members) == 1 && len(given.Voters()) == 1 && c.StandaloneEnabled && !isReconfigured {
		// HBase and ZooKeeper's Docker image describe a standalone server in this way.
		r.checkPeerType(peerType, false)
		c.setActive(membership.Config{})
		return given.Members[0]
	}
	if len(c.Members) == 0 {
		if !c.StandaloneEnabled {
			r.fail(standalone, "is false, but there is no server.N line; add the members, or remove this key")
		}
		r.checkPeerType(peerType, false)
		return membership.Member{}
	}
	c.ID = r.readID(myidPath(c.DataDir))
	r.readReconfigured(c, keptIsCurrent)
	active := c.Membership().Active
	if len(active.Voters()) == 1 && c.StandaloneEnabled {
		if !c.isCommitted() {
			r.fail(&setting{origin: r.path, key: "standaloneEnabled"}, "a single voter stands alone and can have no observers; set this to false")
		}
		c.StandaloneEnabled = false
	}
	if r.file.find("initLimit") == nil {
		r.missing("initLimit", "an ensemble needs it, so add a line such as initLimit=10")
	}
	if r.file.find("syncLimit") == nil {
		r.missing("syncLimit", "an ensemble needs it, so add a line such as syncLimit=5")
	}
	r.checkPeerType(peerType, active.IsObserver(c.ID))
	r.warnOfMembers(*c)
	own, _ := c.Self()
	return own
}

const listenOnAllKey = "quorumListenOnAllIPs"

func (r *reader) readEnsembleKeys(c *Config) {
	r.boolean(r.key(listenOnAllKey), &c.QuorumListenOnAllIPs)
	if entries := itemsOf(r.key(peerauth.AllowedPeersKey)); len(entries) > 0 {
		c.QuorumAllowedPeers = entries
	}
	r.boolean(r.key("reconfigEnabled"), &c.ReconfigEnabled)
	r.limit(r.key("observerMasterPort"), decimal, &c.ObserverMasterPort)
	r.lenientBoolean(r.property(multiAddressKey), &c.MultiAddress)
	if s := r.property("leaderServes"); s != nil {
		c.DedicatedLeader = s.value() == "no"
		if s.value() != "no" && s.value() != "yes" {
			r.warn(s, "the leader serves clients, as in ZooKeeper; only the value no turns that off")
		}
	}
}

const multiAddressKey = "multiAddress.enabled"

// readReconfigured adds what reconfigs have left besides the active membership, in dataDir and beside zoo.cfg.
func (r *reader) readReconfigured(c *Config, keptIsCurrent bool) {
	if !c.ReconfigEnabled {
		return
	}
	places := []dynamicFiles{c.kept()}
	if r.dynamic != nil && !keptIsCurrent {
		places = append(places, c.beside())
	}
	if err := c.readPending(places...); err != nil && r.err == nil {
		r.err = err
	}
	if r.dynamic != nil || keptIsCurrent {
		c.findUnlisted()
	}
	if c.Unlisted != nil {
		r.warn(&setting{origin: r.path, key: "myid"}, "%s is not a member; it follows without a vote until a reconfig adds it", serverKey(c.ID))
	}
	// The ensemble's line for us may name an address that this machine does not have, as behind NAT.
	if r.file.find(listenOnAllKey) == nil && c.firstServerLine().HasWildcardHost() {
		c.QuorumListenOnAllIPs = true
	}
}

func (r *reader) warnOfMembers(c Config) {
	active := c.Membership().Active
	if err := active.CheckNew(); err != nil && c.isCommitted() {
		key, text, _ := strings.Cut(err.Error(), ": ")
		r.warn(&setting{origin: r.path, key: key}, "%s (by a reconfig)", text)
	}
	for _, m := range c.Members {
		if c.ReconfigEnabled && c.isCommitted() && len(c.Members) > 1 && m.HasWildcardHost() {
			r.warn(&setting{origin: r.path, key: serverKey(m.ID)}, "members on other machines cannot dial %s; change it by a reconfig", m.Host)
		}
	}
	if active.HasMultiAddressMember() && !c.MultiAddress {
		r.warn(&setting{origin: r.path, key: multiAddressKey}, "not true, and a member has several addresses; troupe uses them all, "+
			"but ZooKeeper starts only with -D%s%s=true", propertyPrefix, multiAddressKey)
	}
}

func (r *reader) checkPeerType(s *setting, isObserver bool) {
	switch {
	case s == nil:
	case !strings.EqualFold(s.value(), "observer") && !strings.EqualFold(s.value(), "participant"):
		r.fail(s, "cannot read %q; write observer or participant", s.value())
	case strings.EqualFold(s.value(), "observer") != isObserver:
		r.warn(s, "has no effect: as in ZooKeeper, a server is an observer if its server.N line says :observer")
	}
}

func (r *reader) readMembership() (active membership.Config) {
	pointer := r.key(dynamicFileKey)
	if pointer != nil {
		active.Version = r.readDynamicFile(pointer)
	}
	for _, s := range slices.Concat(r.file, r.dynamic) {
		isKey := membership.IsKey(s.name)
		isDynamic := slices.Contains(r.dynamic, s)
		switch {
		case !isKey && strings.HasPrefix(strings.ToLower(s.name), "server."):
			// Ignoring the line would make this server compute its quorum from too few members.
			r.fail(s, "ZooKeeper would leave this member out; write the key as %s", strings.ToLower(s.name))
		case !isKey && isDynamic:
			r.fail(s, "only server.N, group.G and weight.N lines belong in this file; remove the key, or move it to %s", r.path)
		case isKey && pointer != nil && !isDynamic:
			r.fail(s, "dynamicConfigFile is set too; move this line to that file")
		case isKey:
			s.used = true
			before := len(active.Members)
			if err := active.Set(s.name, s.value()); err != nil {
				r.fail(s, "%v", err)
			} else if strings.HasPrefix(s.name, "server.") && len(active.Members) == before {
				r.fail(s, "another line has the same id; list each member once")
			}
		}
	}
	return active
}

// readDynamicFile returns the version in the file's name.
func (r *reader) readDynamicFile(pointer *setting) wire.Zxid {
	var path string
	r.filePath(pointer, &path)
	var err error
	if r.dynamic, err = readSettings(path); err != nil {
		r.fail(pointer, "%v; it must name a readable file of server.N lines", err)
	} else if len(r.dynamic) == 0 {
		r.fail(pointer, "%s lists no members; restore its server.N lines", path)
	}
	version, _ := parseVersion(strings.TrimPrefix(filepath.Ext(path), "."))
	return version
}

func withoutBrackets(host string) string { return strings.Trim(host, "[]") }

func (r *reader) readID(path string) wire.ServerID {
	const fix = "write this server's N from its server.N line there, and nothing else"
	myid := &setting{origin: r.path, key: "myid"}
	text, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		r.fail(myid, "%s does not exist; %s", path, fix)
	} else if err != nil {
		r.fail(myid, "%v; it must be a file that this user can read", err)
	}
	// Like Java, we read only the first line.
	line, _, _ := strings.Cut(strings.TrimLeft(string(text), "\uFEFF \t\r\n"), "\n")
	id, err := strconv.ParseInt(strings.TrimSpace(line), 10, 64)
	if err != nil {
		r.fail(myid, "%s does not hold a number; %s", path, fix)
	}
	return wire.ServerID(id)
}
