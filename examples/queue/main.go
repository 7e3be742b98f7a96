// Queue puts its arguments on a work queue. With none, it takes items and prints them.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/examples/internal/session"
)

// Items, claims and receipts share a parent, so that one watch tells of new items and of freed ones.
const itemPrefix, claimPrefix, receiptPrefix = "item-", "claim-", "receipt-"

func main() {
	const dir = "/examples/queue"
	session.Main(func(ctx context.Context, ensemble session.Config, items []string) error {
		if len(items) == 0 {
			return consume(ctx, ensemble, dir, func(item []byte) error {
				_, err := fmt.Printf("%s\n", item)
				return err
			})
		}
		return ensemble.Once(ctx, func(s *session.Session) error {
			err := s.MakePath(dir)
			for i := 0; i < len(items) && err == nil; i++ {
				err = put(s, dir, []byte(items[i]))
			}
			return err
		})
	})
}

// put adds an item once. A consumer may take it before we can look for it, so a receipt is created
// with it, and makes a repeat fail. If the session expires first, the item may or may not be queued.
func put(s *session.Session, dir string, item []byte) error {
	receipt := path.Join(dir, receiptPrefix+rand.Text())
	err := s.Retry(func() error {
		_, err := s.Multi(
			&zk.CreateRequest{Path: receipt, Acl: session.OpenACL(), Flags: zk.FlagEphemeral},
			&zk.CreateRequest{Path: path.Join(dir, itemPrefix), Data: item, Acl: session.OpenACL(), Flags: zk.FlagSequence})
		return session.Ignore(err, zk.ErrNodeExists)
	})
	if err != nil {
		return err
	}
	return s.Remove(receipt)
}

// consume handles items, oldest first, until ctx ends or handle fails. An item is deleted only after
// it was handled. If the session ends in between, it is handled again, here or elsewhere.
func consume(ctx context.Context, ensemble session.Config, dir string, handle func(item []byte) error) error {
	return ensemble.Renewing(ctx, func(s *session.Session) error {
		err := s.MakePath(dir)
		for err == nil {
			err = consumeNext(s, dir, handle)
		}
		return err
	})
}

func consumeNext(s *session.Session, dir string, handle func(item []byte) error) error {
	var names []string
	var changed <-chan zk.Event
	if err := s.Retry(func() (err error) {
		names, _, changed, err = s.ChildrenW(dir)
		return err
	}); err != nil {
		return err
	}
	slices.Sort(names)
	for _, name := range names {
		if _, claimed := slices.BinarySearch(names, claimPrefix+name); !claimed && strings.HasPrefix(name, itemPrefix) {
			return take(s, path.Join(dir, name), path.Join(dir, claimPrefix+name), handle)
		}
	}
	return s.Await(changed)
}

// take handles one item, unless another consumer gets there first.
func take(s *session.Session, item, claim string, handle func(item []byte) error) error {
	var data []byte
	err := s.Retry(func() error {
		_, err := s.Multi(
			&zk.CheckVersionRequest{Path: item, Version: session.AnyVersion},
			&zk.CreateRequest{Path: claim, Acl: session.OpenACL(), Flags: zk.FlagEphemeral})
		if errors.Is(err, zk.ErrNodeExists) { // The claim is ours if an earlier answer was lost.
			var stat *zk.Stat
			if _, stat, err = s.Get(claim); err == nil && stat.EphemeralOwner != s.SessionID() {
				return zk.ErrNodeExists
			}
		}
		if err == nil {
			data, _, err = s.Get(item)
		}
		return err
	})
	if errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrNoNode) {
		return nil
	}
	if err != nil {
		return err
	}
	if err := handle(data); err != nil {
		return err
	}
	return s.Retry(func() error {
		_, err := s.Multi(
			&zk.DeleteRequest{Path: item, Version: session.AnyVersion},
			&zk.DeleteRequest{Path: claim, Version: session.AnyVersion})
		return session.Ignore(err, zk.ErrNoNode)
	})
}
