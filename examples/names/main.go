// Names prints a name that no other run has printed or will print.
package main

import (
	"context"
	"fmt"
	"path"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/examples/internal/session"
)

func main() {
	const dir = "/examples/names"
	session.Main(func(ctx context.Context, ensemble session.Config, _ []string) error {
		return ensemble.Renewing(ctx, func(s *session.Session) error {
			if err := s.MakePath(dir); err != nil {
				return err
			}
			name, err := uniqueName(s, dir, "worker-")
			if err == nil {
				fmt.Println(name)
			}
			return err
		})
	})
}

// uniqueName returns the prefix with a number that dir gives out only once. The counter is a signed
// 32-bit number in dir itself, so dir must never be deleted. A lost answer only skips a number, and
// the node that it leaves behind goes with the session.
func uniqueName(s *session.Session, dir, prefix string) (string, error) {
	var node string
	if err := s.Retry(func() (err error) {
		node, err = s.Create(path.Join(dir, prefix), nil, zk.FlagEphemeralSequential, session.OpenACL())
		return err
	}); err != nil {
		return "", err
	}
	if err := s.Remove(node); err != nil {
		return "", err
	}
	return path.Base(node), nil
}
