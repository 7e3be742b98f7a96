// Lock takes a lock, holds it for five seconds and releases it. Start several to see them take turns.
package main

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/troupe/troupe/examples/internal/session"
)

func main() {
	session.Main(func(ctx context.Context, ensemble session.Config, _ []string) error {
		return ensemble.Once(ctx, func(s *session.Session) error {
			return withLock(s, "/examples/lock", func(held context.Context, token int64) error {
				fmt.Println("holding the lock with token", token)
				select {
				case <-time.After(5 * time.Second):
					return nil
				case <-held.Done():
					return errors.New("stopped early: the lock is in doubt")
				}
			})
		})
	})
}

// withLock calls work while this session holds the lock. Work must stop when held ends. A process can
// be paused for longer than its session, so give the token to whatever the lock protects, and have
// that refuse a token lower than one it has seen.
func withLock(s *session.Session, dir string, work func(held context.Context, token int64) error) (err error) {
	ticket, err := takeTicket(s, dir)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Remove(path.Join(dir, ticket))) }()

	for {
		held := s.Connection() // Taken before the reads, so that it covers them.
		line, err := listTickets(s, dir)
		if err != nil {
			return err
		}
		place := slices.Index(line, ticket)
		if place < 0 {
			return fmt.Errorf("somebody deleted our ticket %s", ticket)
		}
		// Each waiter watches only the ticket ahead of it, so a release wakes one client.
		var stat *zk.Stat
		var watch <-chan zk.Event
		err = s.Retry(func() (err error) {
			_, stat, watch, err = s.GetW(path.Join(dir, line[max(place-1, 0)]))
			return err
		})
		if err == nil && place > 0 {
			err = s.Await(watch)
		} else if err == nil && held.Err() == nil {
			return work(held, stat.Czxid)
		}
		if session.Ignore(err, zk.ErrNoNode) != nil {
			return err
		}
	}
}

// takeTicket joins the line once. A second ticket would block everyone for as long as the session
// lives, so after a lost answer it looks for the first by its random prefix.
func takeTicket(s *session.Session, dir string) (ticket string, err error) {
	if err := s.MakePath(dir); err != nil {
		return "", err
	}
	prefix, sent := rand.Text()+"-", false
	err = s.Retry(func() error {
		if sent {
			if err := s.CatchUp(); err != nil {
				return err
			}
			line, err := listTickets(s, dir)
			if err != nil {
				return err
			}
			if i := slices.IndexFunc(line, func(name string) bool { return strings.HasPrefix(name, prefix) }); i >= 0 {
				ticket = line[i]
				return nil
			}
		}
		sent = true
		node, err := s.Create(path.Join(dir, prefix), nil, zk.FlagEphemeralSequential, session.OpenACL())
		ticket = path.Base(node)
		return err
	})
	return ticket, err
}

// listTickets returns the line in order of sequence number.
func listTickets(s *session.Session, dir string) (line []string, err error) {
	err = s.Retry(func() (err error) {
		line, _, err = s.Children(dir)
		return err
	})
	number := func(ticket string) string { return ticket[strings.Index(ticket, "-")+1:] }
	slices.SortFunc(line, func(a, b string) int { return cmp.Compare(number(a), number(b)) })
	return line, err
}
