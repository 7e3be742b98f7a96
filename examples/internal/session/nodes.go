package session

import (
	"errors"
	"path"

	"github.com/go-zookeeper/zk"
)

// AnyVersion makes a write unconditional.
const AnyVersion = -1

// OpenACL lets every client do everything.
func OpenACL() []zk.ACL { return zk.WorldACL(zk.PermAll) }

// MakePath creates a node and its ancestors, where they are missing.
func (s *Session) MakePath(node string) error {
	if parent := path.Dir(node); parent != node {
		if err := s.MakePath(parent); err != nil {
			return err
		}
		return s.ensure(node, nil, zk.FlagPersistent)
	}
	return nil
}

func (s *Session) ensure(node string, data []byte, flags int32) error {
	return s.Retry(func() error {
		_, err := s.Create(node, data, flags, OpenACL())
		return Ignore(err, zk.ErrNodeExists)
	})
}

// Remove deletes a node whose name nobody else will use, so that a repeat can do no harm.
func (s *Session) Remove(node string) error {
	return s.Retry(func() error { return Ignore(s.Delete(node, AnyVersion), zk.ErrNoNode) })
}

// CatchUp waits until this session's server has all that was committed before the call. Without it,
// a read may miss the writes of other sessions, and one of ours whose answer was lost.
func (s *Session) CatchUp() error {
	return s.Retry(func() error {
		_, err := s.Sync("/")
		return err
	})
}

// Claim waits until this session owns the ephemeral node, and returns its Stat and a watch on it.
func (s *Session) Claim(node string, data []byte) (stat *zk.Stat, watch <-chan zk.Event, err error) {
	for {
		if err = s.ensure(node, data, zk.FlagEphemeral); err != nil {
			return nil, nil, err
		}
		// Only the owner tells a create of ours, whose answer was lost, from a rival's.
		err = s.Retry(func() (err error) {
			_, stat, watch, err = s.GetW(node)
			return err
		})
		if err == nil && stat.EphemeralOwner == s.SessionID() {
			return stat, watch, nil
		}
		if err == nil {
			err = s.Await(watch)
		}
		if Ignore(err, zk.ErrNoNode) != nil {
			return nil, nil, err
		}
	}
}

// Ignore returns err, or nil if it is the harmless one.
func Ignore(err, harmless error) error {
	if errors.Is(err, harmless) {
		return nil
	}
	return err
}
