package main

import (
	"context"
	"testing"

	"github.com/troupe/troupe/examples/internal/testbed"
	"github.com/troupe/troupe/internal/wire"
)

func TestNamesNeverRepeat(t *testing.T) {
	const dir, clients, each = "/test/names", 4, 20
	server, names := testbed.Start(t), make(chan string, clients*each)
	var links []*testbed.Link
	for range clients {
		link := testbed.NewLink(t, server)
		links = append(links, link)
		s := testbed.Open(t, link.Config)
		testbed.Must(t, s.MakePath(dir))
		link.LoseAnswer(wire.OpCreate)
		testbed.Go(t, func(context.Context) error {
			for range each {
				name, err := uniqueName(s, dir, "worker-")
				if err != nil {
					return err
				}
				names <- name
			}
			s.Close()
			return nil
		})
	}
	seen := map[string]bool{}
	for range clients * each {
		name := testbed.Next(t, names)
		if seen[name] {
			t.Fatalf("%s was given out twice", name)
		}
		seen[name] = true
	}
	for _, link := range links {
		testbed.Next(t, link.Lost)
	}
	testbed.AwaitChildren(t, testbed.Open(t, server), dir, 0)
}
