package load

import (
	"context"
	"slices"

	"github.com/troupe/troupe/internal/cli/dump"
	"github.com/troupe/troupe/internal/wire"
)

// Plan is the writes that a load still needs.
type Plan struct {
	// Report is how the load would end, if every write succeeded.
	Report Report
	// The ACLs of opening protect the data that steps write, so they must be in place first. Those of closing may shut
	// us out, so they wait until all steps have been taken.
	opening, steps, closing []step
	// halfCreated has the czxid of each node that an earlier create has left without its data.
	halfCreated map[int]wire.Zxid
	// writes counts each move of a counter as one.
	writes int
}

// IsEmpty reports whether there is nothing to write.
func (p *Plan) IsEmpty() bool { return p.writes == 0 }

// work is what one entry needs in one pass.
type work struct {
	create, setData, fill, setACL bool
	// isCutOff says that nothing below it is written.
	isCutOff bool
	// newChildren is how many children are to be created.
	newChildren int64
	// leastCounter is above the number of each sequential child, and moves is how far the counter must be moved.
	leastCounter, moves int64
}

// Plan reads what is there, and writes nothing.
func (l *Loader) Plan(ctx context.Context) (*Plan, error) {
	findings, err := l.survey(ctx)
	if err != nil {
		return nil, err
	}
	if !l.isLimitMeasured && l.doubtsLimit(findings) {
		limit, err := l.measureLimit(ctx)
		if err != nil {
			return nil, err
		}
		l.limit, l.isLimitMeasured = limit, true
	}
	l.settleLost(findings)
	works := make([]work, len(l.entries))
	for i := range l.entries {
		e := &l.entries[i]
		if e.parent != noParent && works[e.parent].isCutOff {
			works[i].isCutOff = true
			e.followParent(l.entries[e.parent].action)
			continue
		}
		works[i] = l.decide(i, findings[i])
		if e.parent != noParent {
			works[e.parent].noteChild(e, works[i])
		}
	}
	counters := l.planCounters(findings, works)
	plan, err := l.sequence(ctx, findings, works)
	if err != nil {
		return nil, err
	}
	plan.Report.Counters = counters
	for _, f := range findings {
		if f.hidesHashes && !f.aclDiffers {
			plan.Report.UncheckedACLs++
		}
	}
	plan.Report = l.report(plan)
	return plan, nil
}

// followParent gives an action to an entry that cannot be reached.
func (e *entry) followParent(parent Action) {
	switch {
	case e.isCreated:
	case e.Kind == dump.Ephemeral, parent == Skip:
		e.action = Skip
	case parent == Fail, parent == Blocked:
		e.action = Blocked
	}
}

func (e *entry) fail(reason string) {
	e.action, e.failure = Fail, reason
}

func (l *Loader) hasChildren(i int) bool { return i+1 < len(l.entries) && l.entries[i+1].parent == i }

// isReaped reports whether the servers delete the node when it has no children.
func (e *entry) isReaped() bool { return e.Kind == dump.Container || e.Kind == dump.TTL }

// decide sets the action of an entry. In a later pass, one that we have written keeps its action.
func (l *Loader) decide(i int, f finding) work {
	e := &l.entries[i]
	if e.mayBeWritten && f.exists && (f.unreadable != "" || e.isUnlocked || !f.dataDiffers && !f.aclDiffers) {
		e.isWritten = true
		e.isCreated = e.isCreated || e.action == Create
	}
	wasThere := e.isCreated || e.action == Same && !l.hasChildren(i)
	pathProblem := dump.PathProblem(e.Path)
	switch {
	case e.action == Fail:
		return work{isCutOff: !f.exists || f.unreadable != "" || f.isEphemeral}
	case e.Kind == dump.Ephemeral, f.exists && dump.IsServerData(e.Path):
		e.action = Skip
	case pathProblem != "":
		e.fail(pathProblem)
		return work{isCutOff: true}
	case !f.exists && wasThere && (!e.isReaped() || !l.hasChildren(i)):
		// A client has deleted it since, as the consumer of a queue does. A second copy would be worked on twice.
		e.action = Skip
		return work{isCutOff: true}
	case !f.exists:
		e.action, e.shield = Create, nil
		return work{create: true}
	case f.isEphemeral && (l.options.Overwrite || l.hasChildren(i)):
		e.fail("a session has an ephemeral node there")
		return work{isCutOff: true}
	case f.isEphemeral:
		e.action = Keep
	case e.isAbove:
		if !e.isWritten {
			e.action = Same
		}
		return work{setACL: e.isUnlocked && e.isWritten}
	case f.unreadable != "" && e.isWritten:
		return work{isCutOff: true} // It has its final ACL, which it gets after all that is below it.
	case f.unreadable != "":
		e.fail(f.unreadable)
		return work{isCutOff: true}
	default:
		return l.decideExisting(e, f)
	}
	return work{}
}

func (l *Loader) decideExisting(e *entry, f finding) work {
	e.shield = nil
	isHalfCreated := f.isBare && !f.aclDiffers && l.needsTwoWrites(e.Node)
	switch {
	case e.isCreated:
		// Any other difference is the work of a client that came after us.
		return work{fill: f.isBare && l.needsTwoWrites(e.Node), setACL: e.isUnlocked && f.aclDiffers}
	case !f.dataDiffers && !f.aclDiffers:
		if !e.isWritten {
			e.action = Same
		}
		return work{}
	case l.options.Overwrite:
		e.action = Update
		e.wasUnlocked = e.ACL != nil && len(f.acl) > len(e.ACL) && slices.Equal(f.acl[:len(e.ACL)], e.ACL)
		if f.dataDiffers && f.aclDiffers {
			e.shield = shieldACL(f.acl, e.finalACL())
		}
		return work{setData: f.dataDiffers, setACL: f.aclDiffers}
	case isHalfCreated:
		e.action = Update
		return work{fill: true}
	}
	e.action = Keep
	return work{}
}

func (w *work) noteChild(child *entry, childWork work) {
	if childWork.create {
		w.newChildren++
	}
	if child.IsSequential && child.action != Skip && child.action != Fail {
		number, _ := dump.SequenceNumber(child.Path)
		w.leastCounter = max(w.leastCounter, int64(number)+1)
	}
}

// sequence puts the work in the order in which it is sent.
func (l *Loader) sequence(ctx context.Context, findings []finding, works []work) (*Plan, error) {
	plan := &Plan{halfCreated: map[int]wire.Zxid{}}
	// A container that has had a child is reaped as soon as it has none, and a TTL node may be due at once. So such a
	// node goes in one multi with its first child, and its counter is moved after that.
	var waitingMoves []step
	awaitsChild := false
	for i := range l.entries {
		e, w := &l.entries[i], works[i]
		unlocks, err := l.needsUnlocking(ctx, e, findings[i], w)
		if err != nil {
			return nil, err
		}
		e.isUnlocked = e.isUnlocked || unlocks
		awaitsChild = awaitsChild && !w.create || e.isReaped() && w.newChildren > 0
		switch {
		case w.create:
			plan.steps = append(plan.steps, step{entry: i, op: create, holdsNext: awaitsChild})
		case w.setData && e.shield != nil:
			plan.opening = append(plan.opening, step{entry: i, op: unlock})
		case unlocks:
			plan.steps = append(plan.steps, step{entry: i, op: unlock})
		}
		if w.setData {
			plan.steps = append(plan.steps, step{entry: i, op: setData})
		}
		if w.fill {
			plan.steps = append(plan.steps, step{entry: i, op: fill})
			plan.halfCreated[i] = findings[i].czxid
		}
		if w.setACL || unlocks {
			plan.closing = append(plan.closing, step{entry: i, op: setACL})
		}
		if w.create && l.needsTwoWrites(e.Node) {
			plan.closing = append(plan.closing, step{entry: i, op: fill})
		}
		waitingMoves = l.appendMoves(waitingMoves, i, e.Path, w.moves)
		if !awaitsChild {
			plan.steps = append(plan.steps, waitingMoves...)
			waitingMoves = waitingMoves[:0]
		}
	}
	// A node is locked after it is filled, and after its children, so that a repeated load can reach what is unfinished.
	slices.Reverse(plan.closing)
	plan.writes = countWrites(plan.opening) + countWrites(plan.steps) + countWrites(plan.closing)
	return plan, nil
}
