package election

import (
	"bytes"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

const javaDialTime = 20 * time.Second

// failedLeader is member 2 of three, which has failed to lead and is looking again.
func failedLeader(t *testing.T) *story {
	s := newStory(t, 2, 3)
	s.Shun(2, javaDialTime)
	s.look(history(5), "0,1<looking r0 for 2")
	return s
}

func TestAShunnedCandidateGetsNoVoteAndFewAnswers(t *testing.T) {
	s := newStory(t, 0, 3)
	s.Shun(2, javaDialTime)
	s.look(history(0), "1,2<looking r1 for 0")
	s.hear(2, say(Looking, 1, 2, history(9)), "2<looking r1 for 0")
	s.hear(2, say(Looking, 1, 2, history(9)), "")
	s.hear(1, say(Looking, 1, 1, history(0)), "1,2<looking r1 for 1")
	s.after(200*ms, "2<following r1 for 1; chose 1")
}

func TestAShunnedCandidateIsPardonedIfNobodyElseAnswers(t *testing.T) {
	s := newStory(t, 0, 3)
	s.Shun(2, javaDialTime)
	s.look(history(0), "1,2<looking r1 for 0")
	s.hear(2, say(Looking, 1, 2, history(9)), "2<looking r1 for 0")
	s.after(300*ms, "1,2<looking r1 for 2")
	s.after(200*ms, "chose 2")
}

func TestAShunnedLeaderIsJoinedOnlyOnceItIsEstablished(t *testing.T) {
	s := newStory(t, 0, 3)
	s.Shun(2, javaDialTime)
	s.look(history(0), "1,2<looking r1 for 0")
	s.hear(2, say(Leading, 1, 2, history(9)), "")
	follower := say(Following, 1, 2, history(9))
	follower.Joining = true
	s.hear(1, follower, "")
	follower.Joining = false
	s.hear(1, follower, "2<following r1 for 2; chose 2")
}

// passWhile lets time pass, in which the voters repeat a notification.
func (s *story) passWhile(d time.Duration, n Notification, voters ...wire.ServerID) {
	for end := s.now + d; s.now < end; s.now += 100 * ms {
		s.Tick(s.now)
		for _, id := range voters {
			s.Receive(s.now, id, n)
		}
	}
}

func TestAMemberYieldsForAsLongAsOthersDialIt(t *testing.T) {
	s := failedLeader(t)
	s.passWhile(javaDialTime, say(Following, 1, 2, history(5)), 0, 1)
	s.Receive(s.now, 1, say(Looking, 2, 1, history(5)))
	s.Receive(s.now, 0, say(Looking, 2, 0, history(5)))
	if s.ours.Leader != 1 {
		t.Errorf("it votes for %d", s.ours.Leader)
	}
}

func TestAMemberDoesNotYieldForEverToAVoterThatIsStuck(t *testing.T) {
	s := failedLeader(t)
	s.passWhile(javaDialTime+2*maxPatience, say(Following, 1, 2, history(5)), 0)
	if s.yields() {
		t.Error("it still yields")
	}
}

func TestThePatienceBeginsWhenTheLastVoterGivesUp(t *testing.T) {
	s := newStory(t, 0, 3)
	s.Shun(2, javaDialTime)
	s.look(history(0), "1,2<looking r1 for 0")
	s.passWhile(3*time.Second, say(Following, 1, 2, history(0)), 1)
	s.Receive(s.now, 1, say(Looking, s.ours.Round, 1, history(0)))
	s.Receive(s.now, 2, say(Looking, s.ours.Round, 2, history(0)))
	if s.ours.Leader != 1 {
		t.Errorf("it votes for %d", s.ours.Leader)
	}
}

func TestALaterRoundWithNoBetterVoteDoesNotDisturbAQuorum(t *testing.T) {
	s := newStory(t, 2, 3)
	s.look(history(0), "0,1<looking r1 for 2")
	s.Receive(s.now, 1, say(Looking, 1, 2, history(0)))
	s.hear(0, say(Looking, 2, 0, history(0)), "")
	s.after(200*ms, "0<leading r1 for 2; chose 2")
}

func TestALaterRoundCountsIfItsSenderMadeTheQuorum(t *testing.T) {
	s := newStory(t, 2, 3)
	s.look(history(0), "0,1<looking r1 for 2")
	s.Receive(s.now, 1, say(Looking, 1, 2, history(0)))
	s.hear(1, say(Looking, 2, 1, history(0)), "0,1<looking r2 for 2")
}

func TestACandidateThatIsKnownOnlyByHearsayLosesOurVote(t *testing.T) {
	s := newStory(t, 0, 5)
	s.Look(s.now, history(0))
	s.Receive(s.now, 2, say(Looking, 1, 2, history(0)))
	s.Receive(s.now, 3, say(Looking, 1, 3, history(0)))
	s.passWhile(900*ms, say(Looking, 1, 4, history(0)), 1)
	if s.ours.Leader != 4 {
		t.Fatalf("at first it votes for %d", s.ours.Leader)
	}
	s.passWhile(300*ms, say(Looking, 1, 4, history(0)), 1)
	if s.ours.Leader == 4 || s.ours.Round != 2 {
		t.Errorf("then it votes for %d in round %d", s.ours.Leader, s.ours.Round)
	}
}

func TestAMemberThatYieldsVotesForAnEqualButNotForLessHistory(t *testing.T) {
	s := failedLeader(t)
	s.hear(1, say(Looking, 1, 1, history(4)), "")
	s.hear(0, say(Looking, 1, 0, history(5)), "0,1<looking r1 for 0")
}

func TestAMemberDoesNotYieldToEmptyOnes(t *testing.T) {
	s := failedLeader(t)
	s.hear(0, say(Looking, 1, 0, Candidacy{}), "")
	out := s.hear(1, say(Looking, 1, 1, Candidacy{}), "0,1<looking r1 for 2")
	if got := out.Sends[0].Notification.Candidacy; got != history(5) {
		t.Errorf("it offers %v", got)
	}
}

func TestAMemberThatYieldsHasNotLostHistory(t *testing.T) {
	s := newStory(t, 0, 3)
	s.look(history(0), "1,2<looking r1 for 0")
	yielding := say(Looking, 1, 2, Candidacy{Zxid: wire.NoZxid})
	yielding.Yields = true
	s.hear(2, yielding, "2<looking r1 for 0")
	s.hear(2, yielding, "")
	if wait, waiting := s.Wait(s.now); waiting {
		t.Errorf("it waits for %+v", wait)
	}
}

func TestEachFlagOfAnAttemptToLeadIsReadBack(t *testing.T) {
	config := only(ensembleOf(1)).Active
	for _, sent := range []Notification{{Yields: true}, {Joining: true}, {Promotes: true}} {
		sent.IsTroupe = true
		sent.Config = &config
		got, err := new(decoder).read(bytes.NewReader(sent.frame()))
		got.Config = sent.Config
		if err != nil || got != sent {
			t.Errorf("sent %+v, got %+v, %v", sent, got, err)
		}
	}
}
