package tree

import (
	"bytes"
	"fmt"
	"strconv"
	"strings"

	"github.com/troupe/troupe/internal/wire"
)

// A quota on /p is two nodes that a client makes under /zookeeper/quota/p. The server keeps the
// second up to date, with no version and no event.
const (
	limitsName = "/zookeeper_limits"
	usageName  = "/zookeeper_stats"
)

// quotaTarget returns /p if path is the node of that name in /p's quota. The root can have none.
func quotaTarget(path []byte, name string) (target string, is bool) {
	if !isUnder(path, QuotaPath) || !bytes.HasSuffix(path, []byte(name)) {
		return "", false
	}
	target = string(path[len(QuotaPath) : len(path)-len(name)])
	return target, target != ""
}

// nearestQuota returns the closest path at or above the given one that has limits.
func (v *View) nearestQuota(path []byte) (target string, found bool) {
	if v.quotas.entries.Len() == 0 {
		return "", false
	}
	// Looking up every ancestor would be quadratic in the depth. An ancestor with limits sorts at or before the
	// last entry below target, so it is a prefix of both. Skip ahead to their common prefix.
	for target = string(path); target != ""; {
		before := v.quotas.floor(target)
		if before == target {
			return target, true
		}
		shared := 0
		for shared < len(before) && before[shared] == target[shared] {
			shared++
		}
		target = target[:max(strings.LastIndexByte(target[:shared+1], '/'), 0)]
	}
	return "", false
}

// quotaValues is the text of either node, such as "count=5,bytes=-1=;countHardLimit=9".
type quotaValues []byte

// get returns -1, which means no limit, for a value that is missing or unreadable.
func (q quotaValues) get(name string) int64 {
	for pair := range strings.FieldsFuncSeq(string(q), func(r rune) bool { return r == ',' || r == ';' }) {
		if text, found := strings.CutPrefix(pair, name+"="); found {
			if figure, err := strconv.ParseInt(strings.TrimSuffix(text, "="), 10, 64); err == nil {
				return figure
			}
		}
	}
	return -1
}

func (v *View) quotaNode(target, name string, n *Node) bool {
	return v.Get([]byte(QuotaPath+target+name), n)
}

func (d *Draft) setUsage(usage *Node, nodes, dataBytes int64) {
	p := d.visit(usage.Path)
	d.replaceData(&p.node, fmt.Appendf(nil, "count=%d,bytes=%d", nodes, dataBytes))
	d.store(p, 0)
}

// addQuotaUsage adds a change at path to the usage of the nearest quota.
func (d *Draft) addQuotaUsage(path []byte, nodes, dataBytes int) {
	target, found := d.nearestQuota(path)
	if !found {
		return
	}
	var usage Node
	if d.quotaNode(target, usageName, &usage) {
		values := quotaValues(usage.Data)
		d.setUsage(&usage, values.get("count")+int64(nodes), values.get("bytes")+int64(dataBytes))
	}
}

func (d *Draft) recount(target string) {
	var n, usage Node
	var nodes, dataBytes int64
	if d.Get([]byte(target), &n) {
		nodes, dataBytes = 1, int64(len(n.Data))
		for below := range d.Descendants(&n) {
			nodes++
			dataBytes += int64(len(below.Data))
		}
	}
	if d.quotaNode(target, usageName, &usage) {
		d.setUsage(&usage, nodes, dataBytes)
	}
}

// RecountQuotas counts every quota's subtree afresh, as Java does when it loads a tree.
func (d *Draft) RecountQuotas() {
	for target := range d.quotas.all() {
		d.recount(target)
	}
}

func (d *Draft) noteQuota(path []byte) {
	if target, is := quotaTarget(path, limitsName); is {
		d.quotas.edit(d.gen).Set(target, struct{}{})
	}
}

// checkQuota refuses a change that would end above a hard limit, and reports a soft one to o.
func (v *View) checkQuota(path []byte, nodes, dataBytes int, o *Outcome) wire.Code {
	var limits, usage Node
	target, found := v.nearestQuota(path)
	if !found || !v.quotaNode(target, limitsName, &limits) || !v.quotaNode(target, usageName, &usage) {
		return wire.OK
	}
	for _, figure := range [...]struct {
		soft, hard string
		growth     int
	}{{"count", "countHardLimit", nodes}, {"bytes", "byteHardLimit", dataBytes}} {
		after := quotaValues(usage.Data).get(figure.soft) + int64(figure.growth)
		switch hard, soft := quotaValues(limits.Data).get(figure.hard), quotaValues(limits.Data).get(figure.soft); {
		case figure.growth == 0:
		case hard > -1 && after > hard:
			return wire.QuotaExceeded
		case hard <= -1 && soft > -1 && after > soft && o != nil:
			o.OverSoftQuota = target
		}
	}
	return wire.OK
}
