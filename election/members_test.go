package election

import (
	"testing"

	"github.com/troupe/troupe/internal/replication/membership"
	"github.com/troupe/troupe/internal/wire"
)

func configOf(version wire.Zxid, voters ...wire.ServerID) *membership.Config {
	c := &membership.Config{Version: version}
	for _, id := range voters {
		c.Members = append(c.Members, membership.Member{ID: id})
	}
	return c
}

func withObserver(c *membership.Config, id wire.ServerID) *membership.Config {
	c.Members = append(c.Members, membership.Member{ID: id, Observer: true})
	return c
}

func storyIn(t *testing.T, self wire.ServerID, active, pending *membership.Config) *story {
	return &story{t: t, Core: NewCore(self, membership.Known{Active: *active, Pending: pending}, true)}
}

func (n Notification) with(c *membership.Config) Notification {
	n.Config = c
	return n
}

const forNobody = "r1 for -9223372036854775808"

func observerAsks() Notification { return say(Looking, 1, nobody, Candidacy{nobody, nobody}) }

func TestObserverAsksAsJavaDoesAndOnlyJoins(t *testing.T) {
	s := storyIn(t, 3, withObserver(configOf(0, 0, 1, 2), 3), nil)
	if n := s.expect(s.Look(0, history(9)), "0,1,2<looking "+forNobody).Sends[0].Notification; !n.saysSame(observerAsks()) {
		t.Errorf("asked with %+v", n)
	}
	s.hear(0, say(Looking, 4, 2, history(1)), "0,1,2<looking r4 for 2")
	s.hear(1, say(Looking, 4, 2, history(1)), "1<looking r4 for 2")
	s.hear(2, say(Looking, 4, 2, history(1)), "2<looking r4 for 2")
	s.after(300*ms, "0,1,2<looking r4 for 2")
	s.hear(2, say(Leading, 4, 2, history(1)), "0,1,2<observing r4 for 2; chose 2")
}

func TestObserverIsToldButNotCounted(t *testing.T) {
	s := storyIn(t, 0, withObserver(configOf(0, 0, 1), 3), nil)
	s.look(history(1), "1<looking r1 for 0")
	s.hear(3, say(Looking, 9, 1, history(5)), "3<looking r1 for 0")
	s.hear(3, say(Looking, 1, 0, history(1)), "3<looking r1 for 0")
	s.hear(1, say(Looking, 1, 0, history(1)), "1,3<leading r1 for 0; chose 0")
	s.hear(3, observerAsks(), "3<leading r1 for 0")
	s.hear(3, say(Observing, 1, 0, history(1)), "")
	s.elsewhere(false)
}

func TestJavaThatAnswersEverythingIsNotAnsweredForEver(t *testing.T) {
	// We list ourselves, as a joiner does. Java does not.
	s := storyIn(t, 3, configOf(0, 0, 1, 3), nil)
	s.look(history(5), "0,1<looking r1 for 3")
	echo := say(Looking, 1, 0, history(1)).with(configOf(0, 0, 1))
	s.hear(0, echo, "0<looking r1 for 3")
	s.hear(0, echo, "")
	s.now += freshFor
	s.hear(0, echo, "0<looking r1 for 3")
}

func TestWeightZeroNeverWins(t *testing.T) {
	config := configOf(0, 0, 1, 2)
	config.Hierarchy = membership.Hierarchy{
		Groups: map[membership.GroupID][]wire.ServerID{1: {0, 1, 2}}, Weights: map[wire.ServerID]int64{0: 2, 2: 0},
	}
	s := storyIn(t, 0, config, nil)
	s.look(history(1), "1,2<looking r1 for 0")
	s.hear(2, say(Looking, 1, 2, history(9)), "2<looking r1 for 0")
	s.hear(2, say(Looking, 1, 2, history(9)), "")
	s.after(finalizeWait, "2<leading r1 for 0; chose 0")
}

func TestPendingConfigNeedsItsQuorumToo(t *testing.T) {
	s := storyIn(t, 0, configOf(1, 0, 1, 2), configOf(2, 0, 3, 4))
	s.look(history(1), "1,2,3,4<looking r1 for 0")
	s.hear(1, say(Looking, 1, 0, history(1)), "1<looking r1 for 0")
	s.after(300*ms, "1,2,3,4<looking r1 for 0")
	s.hear(3, say(Looking, 1, 0, history(1)), "3<looking r1 for 0")
	s.after(finalizeWait, "chose 0")
}

func TestATroupeServerThatIsOnlyPendingCountsWhomeverItVotesFor(t *testing.T) {
	s := storyIn(t, 0, configOf(1, 0, 1, 2), configOf(2, 0, 3, 4))
	s.Shun(2, javaDialTime)
	s.Look(s.now, history(1))
	s.Receive(s.now, 1, say(Looking, 1, 0, history(1)))
	forShunned := say(Looking, 1, 2, history(1))
	forShunned.IsTroupe = true
	s.Receive(s.now, 3, forShunned)
	if out := s.Tick(s.now + finalizeWait); !out.Decided || out.Leader != 0 {
		t.Fatalf("it has decided: %t, for %d", out.Decided, out.Leader)
	}
	s.Receive(s.now+finalizeWait, 3, forShunned)
	s.elsewhere(false)
}

func TestAbandonedPendingConfigKeepsNobodyFromJoining(t *testing.T) {
	s := storyIn(t, 0, configOf(1, 0, 1, 2), configOf(2, 0, 3, 4))
	s.look(history(1), "1,2,3,4<looking r1 for 0")
	s.hear(1, say(Following, 3, 2, history(0)), "")
	s.hear(2, say(Leading, 3, 2, history(0)), "2<following r3 for 2; chose 2")
}

func TestNewerConfigIsAdoptedOnlyWhileLookingAndIfEnabled(t *testing.T) {
	newer := configOf(2, 0, 3, 4)
	adopted := func(out Effects, want *membership.Config) {
		t.Helper()
		if out.Adopt != want {
			t.Fatalf("adopted %+v, want %+v", out.Adopt, want)
		}
	}
	s := storyIn(t, 0, configOf(1, 0, 1, 2), nil)
	s.look(history(1), "1,2<looking r1 for 0")
	out := s.hear(3, say(Following, 5, 4, history(2)).with(newer), "3,4<looking r2 for 0")
	adopted(out, newer)
	if out.Sends[0].Notification.Config.Version != 2 {
		t.Error("the votes carry the old config")
	}
	// The caller may not have heard of it yet.
	s.expect(s.Reconfigure(0, membership.Known{Active: *configOf(1, 0, 1, 2)}), "")
	renumbered := configOf(3, 0, 3, 4)
	adopted(s.hear(4, say(Leading, 5, 4, history(2)).with(renumbered), "4<following r5 for 4; chose 4"), renumbered)
	newest := configOf(4, 0, 3)
	adopted(s.hear(3, say(Looking, 6, 3, history(0)).with(newest), "3<following r5 for 4"), nil)
	adopted(s.Look(0, history(1)), newest)

	s = storyIn(t, 0, configOf(1, 0, 1, 2), nil)
	s.reconfigEnabled = false
	s.look(history(1), "1,2<looking r1 for 0")
	adopted(s.hear(1, say(Following, 5, 4, history(2)).with(newer), ""), nil)
}

func TestReconfigureWhileLookingAndSettled(t *testing.T) {
	s := storyIn(t, 0, configOf(1, 0, 1, 2), nil)
	s.look(history(1), "1,2<looking r1 for 0")
	s.expect(s.Reconfigure(0, membership.Known{Active: *configOf(1, 0, 1, 2), Pending: configOf(2, 0, 1, 3)}), "1,2,3<looking r1 for 0")
	s.expect(s.Reconfigure(0, membership.Known{Active: *configOf(2, 0, 1, 3)}), "1,3<looking r2 for 0")
	s.hear(1, say(Leading, 2, 1, history(1)), "1<following r2 for 1; chose 1")
	s.expect(s.Reconfigure(0, membership.Known{Active: *withObserver(configOf(3, 1, 3), 0)}), "")
	s.hear(9, observerAsks(), "9<observing r2 for 1")
}

func TestAppointedLeaderStandsUntilItsVotersLookAgain(t *testing.T) {
	for self, state := range map[wire.ServerID]string{0: "1,2<following", 1: "0,2<leading"} {
		s := newStory(t, self, 3)
		s.Look(0, history(1))
		s.expect(s.Appoint(0, 1, history(2)), state+" r1 for 1")
		if _, due := s.Deadline(); due {
			t.Error("the election goes on")
		}
		// Java repeats its last notification on each new connection.
		s.hear(1-self, say(Following, 1, 2, history(0)), "")
		s.Receive(0, 2, say(Looking, 2, 2, history(2)))
		s.elsewhere(false)
		s.Receive(0, 1-self, say(Looking, 2, 1-self, history(2)))
		s.elsewhere(true)
	}
}

func TestJoinsALeaderThatJavaHasAppointed(t *testing.T) {
	s := newStory(t, 0, 3)
	s.look(history(1), "1,2<looking r1 for 0")
	s.hear(1, say(Following, -1, 2, history(0)), "")
	s.hear(2, say(Leading, -1, 2, history(0)), "2<following r1 for 2; chose 2")
	s.look(history(1), "1,2<looking r2 for 0")
}

func TestGuestsDoNotCrowdOutMembers(t *testing.T) {
	s := newStory(t, 0, 3)
	s.look(history(1), "1,2<looking r1 for 0")
	s.hear(1, say(Following, 3, 2, history(0)), "")
	for id := range wire.ServerID(3 * maxGuests) {
		s.now++
		s.Receive(s.now, 100+id, say(Observing, 3, 2, history(0)))
	}
	if len(s.heard) != 1+maxGuests {
		t.Errorf("keeps %d notifications", len(s.heard))
	}
	s.hear(2, say(Leading, 3, 2, history(0)), "2<following r3 for 2; chose 2")
}
