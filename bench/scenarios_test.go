package bench

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/troupe/troupe/internal/wire"
)

func alwaysOK(xid wire.Xid, _ wire.Op, _ *wire.Decoder) []byte { return reply(xid, wire.OK) }

func TestTheSessionOfALostConnectionIsEndedBeforeCleaningUp(t *testing.T) {
	for _, scenario := range []Scenario{Lock, Churn} {
		var hasEphemeral atomic.Bool
		o := fakeServer(t, func(xid wire.Xid, op wire.Op, body *wire.Decoder) []byte {
			switch {
			case op == wire.OpCreate && strings.HasSuffix(body.Text(), "-"):
				hasEphemeral.Store(true)
				return nil
			case op == wire.OpCloseSession:
				hasEphemeral.Store(false)
			case op == wire.OpDelete && hasEphemeral.Load():
				return reply(xid, wire.NotEmpty)
			}
			return reply(xid, wire.OK)
		})
		o.Scenario = scenario
		if result, err := Run(t.Context(), o); err == nil || strings.Contains(err.Error(), "left behind") || result.Errors["ConnectionLoss"] != 1 {
			t.Errorf("%s: %v, %v", scenario, result.Errors, err)
		}
	}
}

func TestAFillCountsWhatEndedIt(t *testing.T) {
	for want, answer := range map[string]func(wire.Xid) []byte{
		"NoAuth":         func(xid wire.Xid) []byte { return reply(xid, wire.NoAuth) },
		"ConnectionLoss": func(wire.Xid) []byte { return nil },
	} {
		o := fakeServer(t, func(xid wire.Xid, op wire.Op, body *wire.Decoder) []byte {
			if op == wire.OpCreate && strings.HasSuffix(body.Text(), "/k3") {
				return answer(xid)
			}
			return reply(xid, wire.OK)
		})
		o.Scenario, o.Keys = Fill, 10
		result, err := Run(t.Context(), o)
		if created, _ := result.Find("create"); err == nil || created.Count != 3 || result.Errors[want] != 1 {
			t.Errorf("%s: %+v, %v", want, result, err)
		}
	}
}

func TestAFillIsNoFasterThanItsRate(t *testing.T) {
	o := fakeServer(t, alwaysOK)
	o.Scenario, o.Keys, o.Rate = Fill, 2, 20
	result, err := Run(t.Context(), o)
	if created, _ := result.Find("create"); err != nil || created.PerSecond > 20 {
		t.Fatalf("%+v, %v", created, err)
	}
}

func TestSessionsNeedNoAccessToTheRootOfTheTree(t *testing.T) {
	o := fakeServer(t, func(xid wire.Xid, op wire.Op, body *wire.Decoder) []byte {
		if op == wire.OpExists && body.Text() == "/" {
			return reply(xid, wire.NoAuth)
		}
		return reply(xid, wire.NoNode)
	})
	o.Scenario, o.Duration = Sessions, time.Millisecond
	result, err := Run(t.Context(), o)
	if asked, _ := result.Find("exists"); err != nil || asked.Count != 1 || result.Failed() != 0 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestAStepIsNotPassedOffAsARequest(t *testing.T) {
	o := fakeServer(t, alwaysOK)
	o.Scenario, o.Duration = Churn, 50*time.Millisecond
	if result, err := Run(t.Context(), o); err != nil || result.OwnCPUMicros != 0 {
		t.Fatalf("%+v, %v", result, err)
	}
}

func TestARoundThatIsCutShortAddsNothingToTheRate(t *testing.T) {
	r := &run{Options: Options{Settings: Settings{Rounds: 2, Connections: 1}}}
	_ = r.inRounds("single", "whole", func(round int, times *latencyRecorder) (time.Duration, error) {
		times.add(time.Second)
		if round == 1 {
			return time.Second, context.Canceled
		}
		return time.Second, nil
	})
	if single, _ := r.result.Find("single"); single.PerSecond != 1 {
		t.Fatalf("%+v", single)
	}
}

func TestAKeptRootIsNamedIfNothingWasMeasured(t *testing.T) {
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	o := misbehave(t, func(xid wire.Xid) []byte {
		stop()
		return reply(xid, wire.OK)
	})
	o.Keep, o.Warmup = true, time.Hour
	if result, err := Run(ctx, o); !errors.Is(err, ErrInterrupted) || !strings.Contains(err.Error(), result.Root) {
		t.Fatal(err)
	}
}

func TestALengthBelowThatOfTheKeysIsRefused(t *testing.T) {
	for want, spoil := range map[string]func(*Settings){
		"--path-bytes must be 0, or at least 30": func(s *Settings) { s.PathBytes = 29 },
		"--name-bytes must be 0, or at least 4":  func(s *Settings) { s.NameBytes = 3 },
	} {
		o := fakeServer(t, alwaysOK)
		o.Scenario, o.Keys = Fill, 1000
		spoil(&o.Settings)
		if _, err := Run(t.Context(), o); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func TestAReconnectThatFailsIsNotCounted(t *testing.T) {
	o := misbehave(t, func(wire.Xid) []byte { return []byte{} })
	o.Keep, o.Timeout = true, 200*time.Millisecond
	if result, err := Run(t.Context(), o); err == nil || result.Reconnects != 0 {
		t.Fatalf("%+v, %v", result, err)
	}
}
