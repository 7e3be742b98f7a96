// Config publishes its argument as the configuration. With none, it prints each new configuration.
package main

import (
	"context"
	"errors"
	"fmt"
	"path"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/examples/internal/session"
)

func main() {
	const node = "/examples/config"
	session.Main(func(ctx context.Context, ensemble session.Config, args []string) error {
		switch len(args) {
		case 0:
			return subscribe(ctx, ensemble, node, func(value []byte) { fmt.Printf("%s\n", value) })
		case 1:
			return ensemble.Once(ctx, func(s *session.Session) error { return publish(s, node, []byte(args[0])) })
		}
		return errors.New("usage: config [VALUE]")
	})
}

// publish stores a value; the last publisher wins. The write names the version that it replaces, or
// a repeat could undo a later value. If that version is gone, then either our first try was applied
// or a simultaneous publisher won, and in both cases there is nothing left to do.
func publish(s *session.Session, node string, value []byte) error {
	if err := s.MakePath(path.Dir(node)); err != nil {
		return err
	}
	if err := s.CatchUp(); err != nil {
		return err
	}
	var exists bool
	var stat *zk.Stat
	if err := s.Retry(func() (err error) {
		exists, stat, err = s.Exists(node)
		return err
	}); err != nil {
		return err
	}
	return s.Retry(func() error {
		if !exists {
			_, err := s.Create(node, value, zk.FlagPersistent, session.OpenACL())
			return session.Ignore(err, zk.ErrNodeExists)
		}
		_, err := s.Set(node, value, stat.Version)
		return session.Ignore(err, zk.ErrBadVersion)
	})
}

// subscribe calls apply with the present value and then with newer ones, until ctx ends. It may skip
// values that were replaced quickly, but never goes back and always arrives at the latest.
func subscribe(ctx context.Context, ensemble session.Config, node string, apply func(value []byte)) error {
	var appliedZxid int64 // Outlives the session: the next one may start on a server that lags.
	return ensemble.Renewing(ctx, func(s *session.Session) error {
		for {
			var value []byte
			var stat *zk.Stat
			var changed <-chan zk.Event
			err := s.Retry(func() (err error) {
				if _, _, changed, err = s.ExistsW(node); err == nil { // GetW sets no watch on a missing node.
					value, stat, err = s.Get(node)
				}
				return err
			})
			if session.Ignore(err, zk.ErrNoNode) != nil {
				return err
			}
			if err == nil && stat.Mzxid > appliedZxid {
				appliedZxid = stat.Mzxid
				apply(value)
			}
			if err := s.Await(changed); err != nil {
				return err
			}
		}
	})
}
