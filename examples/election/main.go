// Election stands for leader under a name. Start several and stop the leader to see another take over.
package main

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/troupe/troupe/examples/internal/session"
)

func main() {
	session.Main(func(ctx context.Context, ensemble session.Config, args []string) error {
		if len(args) != 1 {
			return errors.New("usage: election NAME")
		}
		return campaign(ctx, ensemble, "/examples/leader", args[0], func(leading context.Context, term int64) {
			fmt.Println(args[0], "leads in term", term)
			<-leading.Done()
			fmt.Println(args[0], "has stepped down")
		})
	})
}

// campaign stands for leader until ctx ends. The leader is whoever owns the node, which holds its
// name for others to read. Each time this candidate leads, lead must run until leading ends. Terms
// rise from one leader to the next, so those who take orders can refuse a deposed one.
func campaign(ctx context.Context, ensemble session.Config, node, name string, lead func(leading context.Context, term int64)) error {
	return ensemble.Renewing(ctx, func(s *session.Session) error {
		if err := s.MakePath(path.Dir(node)); err != nil {
			return err
		}
		for {
			connection := s.Connection() // Taken before the claim, so that it covers it.
			stat, changed, err := s.Claim(node, []byte(name))
			if err != nil {
				return err
			}
			if connection.Err() != nil {
				continue
			}
			leading, stepDown := context.WithCancel(connection)
			go func() {
				select {
				case <-changed: // An operator may delete the node to force an election.
					stepDown()
				case <-leading.Done():
				}
			}()
			lead(leading, stat.Czxid)
			stepDown()
		}
	})
}
