package configs

import (
	"path"
	"slices"
	"strings"
)

// keyGroup is a group of ZooKeeper's settings that troupe does not act on.
type keyGroup struct {
	// keys holds patterns, with blanks between them.
	keys string
	// allowedValues lists, separated by blanks, the values that ask for what troupe does anyway.
	allowedValues string
	reason        string
}

const (
	authPackage   = "org.apache.zookeeper.server.auth."
	auditPackage  = "org.apache.zookeeper.audit."
	auditClassKey = "audit.impl.class"
	oldTTLKey     = "emulate353TTLNodes"

	unsupported = "troupe does not support %s, and will not start as if it did; remove this setting to run without"
)

// refused lists the settings that stop the start, because an operator may rely on them for safety or security.
var refused = []keyGroup{
	{"authProvider.*", authPackage + "IPAuthenticationProvider", "authentication by Java classes"},
	{auditClassKey, auditPackage + "Slf4jAuditLogger " + auditPackage + "Log4jAuditLogger", "an audit log by a Java class"},
	{"oraclePath", "", "a quorum oracle"},
	{"electionAlg", "3", "any election algorithm but 3"},
	{oldTTLKey, "false", "the TTL nodes of ZooKeeper 3.5.3"},
}

// ignored lists the settings that only get a warning. The first match counts.
var ignored = []keyGroup{
	{"forceSync", "yes", "troupe always syncs its log before it acknowledges a write"},
	{"digest.enabled", "true", "troupe always keeps the tree's digest"},
	{"multiAddress.reachabilityCheck*", "", "troupe dials all addresses of a member at once, and pings none"},
	{"admin.httpVersion metricsProvider.numWorkerThreads metricsProvider.maxQueueSize metricsProvider.workerShutdownTimeoutMs", "", "it tunes the Java server"},
	{"syncEnabled observer.syncEnabled", "true", "troupe's observers always write to disk"},
	{"fips-mode", "false", "troupe checks host names and offers DIGEST-MD5 in either mode"},
	{"ssl.*handshakeDetectionTimeoutMillis", "", "it tunes the Java server"},
	{"serverCnxnFactory", "org.apache.zookeeper.server.NettyServerCnxnFactory", "it tunes the Java server"},
	{"jaasLoginRenew kerberos.minReLoginTimeMs kinit", "", "troupe gets Kerberos tickets from a keytab as it needs them, and does not renew a ticket cache"},
	{"requireClientAuthScheme", "", "ZooKeeper 3.9 has no such key either; to refuse anonymous clients, set sessionRequireClientSASLAuth=true"},
	{"authProvider", "", "ZooKeeper reads only keys with a suffix, such as authProvider.1"},
	{"IPAuthenticationProvider.usexforwardedfor", "false", "an HTTP request that came through a proxy gets no ip identity"},
	{
		"clientCnxnSocket client.secure sasl.client sasl.client.* sasl.clientconfig server.principal server.realm " +
			"request.timeout disableAutoWatchReset",
		"", "it is a setting of clients",
	},
	{"traceFile ipReachableTimeout", "", "ZooKeeper 3.9 has no such key either"},
	{"enforce.auth.schemes", "", "it needs enforce.auth.enabled=true, and sessionRequireClientSASLAuth overrides it"},
	{
		"preAllocSize snapSizeLimitInKb txnLogSizeLimitInKb serializeLastProcessedZxid.enabled " +
			"snapshot.compression.method snapshot.* fsync.warningthresholdms fsync.*",
		"", "troupe's log and snapshots have a design of their own",
	},
	{
		"nio.* netty.* commitProcessor.* jvm.pause.* quorum.cnxn.* watchManagerName " +
			"globalOutstandingLimit request_* connection_throttle_* largeRequest* max*ResponseCacheSize " +
			"flushDelay maxBatchSize maxWriteQueuePollTime commitLogCount snapshotSizeFactor leader.* learner.* fastleader.* " +
			"follower.* observer.* observerMaster.* enableEagerACLCheck pathStats.* messageTracker.* " +
			"watchManaggerName watcherClean* maxInProcessingDeadWatchers bitHashCacheSize intBufferStartingSizeBytes " +
			"connectionMaxTokens connectionToken* connectionFreezeTime connectionDrop* connectionDecreaseRatio " +
			"requestThrottle* requestStale* throttledOpWaitTime throttled_op_wait_time advancedFlowControlEnabled " +
			"outstandingHandshake.limit maxConcurrent*Syncs maxTimeToWaitForEpoch leaderConnectDelayDuringRetryMs forceSnapshotSync " +
			"forward_learner_requests_to_commit_processor_disabled jmx.* " +
			"cnxTimeout quorumCnxnTimeoutMs electionPortBindRetry connectToLearnerMasterLimit tcpKeepAlive clientTcpKeepAlive",
		"", "it tunes the Java server",
	},
}

// memberKeys are read by their prefix.
var memberKeys = keyGroup{keys: "server.* group.* weight.*"}

// scriptFlags is what zkServer.sh and its relatives pass to every JVM.
var scriptFlags = keyGroup{keys: "log.* root.logger console.threshold jmx.*"}

// matches ignores letter case, so that a security setting in the wrong case is refused too.
func (g keyGroup) matches(name string) bool {
	return slices.ContainsFunc(strings.Fields(strings.ToLower(g.keys)), func(pattern string) bool {
		matched, _ := path.Match(pattern, strings.ToLower(name)) // The patterns above are well formed.
		return matched
	})
}

func (g keyGroup) allows(s *setting) bool {
	return slices.Contains(strings.Fields(strings.ToLower(g.allowedValues)), strings.ToLower(s.value()))
}

// unused returns the keys of zoo.cfg that have not been read yet, and the unread -Dzookeeper flags that zoo.cfg
// does not override.
func (r *reader) unused() (list settings) {
	for _, s := range r.file {
		if !s.used {
			list = append(list, s)
		}
	}
	for _, s := range r.flags {
		name, ours := strings.CutPrefix(s.name, propertyPrefix)
		if ours && !s.used && r.file.find(name) == nil && !scriptFlags.matches(name) {
			list = append(list, s)
		}
	}
	return list
}

// groupOf finds the group that s belongs to.
func groupOf(s *setting, gaps []keyGroup) (keyGroup, bool) {
	name := s.name
	if s.isFlag() {
		name = strings.TrimPrefix(name, propertyPrefix)
	}
	if i := slices.IndexFunc(gaps, func(g keyGroup) bool { return g.matches(name) }); i >= 0 {
		return gaps[i], true
	}
	return keyGroup{}, false
}

// excuse takes a key that would be refused, where ZooKeeper too would do nothing with it.
func (r *reader) excuse(key, needs string) {
	s := r.property(key)
	if s == nil {
		return
	}
	if g, _ := groupOf(s, refused); !g.allows(s) {
		r.warn(s, "has no effect, as in ZooKeeper, without %s=true", needs)
	}
}

// refuseUnsupported must run after readAuth and readFeatures.
func (r *reader) refuseUnsupported(c *Config) {
	if !c.Auth.Audit {
		r.excuse(auditClassKey, auditKey)
	}
	if !c.ExtendedTypes {
		r.excuse(oldTTLKey, "extendedTypesEnabled")
	}
	for _, s := range r.unused() {
		if g, ok := groupOf(s, refused); ok {
			s.used = true
			if !g.allows(s) {
				r.fail(s, unsupported, g.reason)
			}
		}
	}
}

// warnOfUnused names keys only, because the value of one that we do not know may be a secret.
func (r *reader) warnOfUnused() {
	for _, s := range r.unused() {
		g, known := groupOf(s, ignored)
		switch {
		case known && g.allows(s):
		case r.err != nil && memberKeys.matches(s.name): // The error has kept these from being read.
		case known:
			r.warn(s, "has no effect: %s", g.reason)
		case s.isFlag() && (slices.Contains(r.known, s.propertyName()) || memberKeys.matches(s.propertyName())):
			r.warn(s, "has no effect as a flag; this key belongs in %s", r.path)
		case s.isFlag():
			r.warn(s, "has no effect: troupe knows no such flag%s", r.suggestion(s))
		case strings.HasPrefix(s.name, propertyPrefix):
			r.warn(s, "has no effect, as in ZooKeeper; in this file, write the key without %q", propertyPrefix)
		default:
			r.warn(s, "has no effect: troupe knows no such key%s", r.suggestion(s))
		}
	}
}

// suggestion is the end of a warning about an unknown key, and is empty if no known key is close.
func (r *reader) suggestion(s *setting) string {
	if key := r.nearest(s.propertyName()); key != "" {
		return "; the nearest known key is " + key
	}
	return ""
}
