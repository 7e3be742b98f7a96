// Group joins a group under a name. With no name, it prints the members whenever they change.
package main

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/examples/internal/session"
)

func main() {
	const dir = "/examples/group"
	session.Main(func(ctx context.Context, ensemble session.Config, args []string) error {
		switch len(args) {
		case 0:
			return follow(ctx, ensemble, dir, func(members []string) { fmt.Println(members) })
		case 1:
			return join(ctx, ensemble, dir, args[0])
		}
		return errors.New("usage: group [NAME]")
	})
}

// join keeps name in the group until ctx ends. After a crash and a quick restart, the name still
// belongs to the old session and will vanish with it, so finding it there is not enough.
func join(ctx context.Context, ensemble session.Config, dir, name string) error {
	return ensemble.Renewing(ctx, func(s *session.Session) error {
		err := s.MakePath(dir)
		for err == nil {
			var changed <-chan zk.Event
			if _, changed, err = s.Claim(path.Join(dir, name), nil); err == nil {
				err = s.Await(changed)
			}
		}
		return err
	})
}

// follow calls report with the sorted members, now and after each change, until ctx ends.
func follow(ctx context.Context, ensemble session.Config, dir string, report func(members []string)) error {
	return ensemble.Renewing(ctx, func(s *session.Session) error {
		err := s.MakePath(dir)
		for err == nil {
			var members []string
			var changed <-chan zk.Event
			err = s.Retry(func() (err error) {
				members, _, changed, err = s.ChildrenW(dir)
				return err
			})
			if err == nil {
				slices.Sort(members)
				report(members)
				err = s.Await(changed)
			}
		}
		return err
	})
}
