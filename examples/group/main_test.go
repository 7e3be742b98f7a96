package main

import (
	"context"
	"strings"
	"testing"

	"github.com/troupe/troupe/examples/internal/session"
	"github.com/troupe/troupe/examples/internal/testbed"
)

const dir = "/test/group"

func startMember(t *testing.T, ensemble session.Config, name string) (stop func()) {
	return testbed.Go(t, func(ctx context.Context) error { return join(ctx, ensemble, dir, name) })
}

// startFollower returns a function that waits until the follower reports those members.
func startFollower(t *testing.T, ensemble session.Config) (await func(members string)) {
	reports := make(chan string, 64)
	testbed.Go(t, func(ctx context.Context) error {
		return follow(ctx, ensemble, dir, func(members []string) { reports <- strings.Join(members, " ") })
	})
	return func(members string) {
		t.Helper()
		for got := testbed.Next(t, reports); got != members; got = testbed.Next(t, reports) {
			t.Logf("the members are %q, waiting for %q", got, members)
		}
	}
}

func TestMembersLeaveExpireAndComeBack(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t)
	link, await := testbed.NewLink(t, server), startFollower(t, server)
	stopA := startMember(t, server, "a")
	startMember(t, link.Expiring(), "b")
	await("a b")
	link.Silence()
	await("a")
	link.Heal()
	await("a b")
	stopA()
	await("b")
}

func TestRestartedMemberOutlivesItsOldSession(t *testing.T) {
	t.Parallel()
	server := testbed.Start(t)
	link, s := testbed.NewLink(t, server), testbed.Open(t, server)
	testbed.Must(t, s.MakePath(dir))
	old, _, err := testbed.Open(t, link.Expiring()).Claim(dir+"/a", nil)
	testbed.Must(t, err)
	link.Silence()
	defer link.Heal()
	startMember(t, server, "a")
	for {
		exists, stat, changed, err := s.ExistsW(dir + "/a")
		testbed.Must(t, err)
		if exists && stat.EphemeralOwner != old.EphemeralOwner {
			return
		}
		testbed.Must(t, s.Await(changed))
	}
}
