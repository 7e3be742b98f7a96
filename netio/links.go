package netio

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/security/peerauth"
	"github.com/troupe/troupe/internal/wire"
)

// Accept passes each new connection to take, until l is closed. It keeps going after running out of descriptors,
// and after a panic in take.
func Accept(l net.Listener, log zerolog.Logger, take func(net.Conn)) {
	log = log.Sample(oncePerSecond())
	for {
		switch socket, err := l.Accept(); {
		case err == nil:
			failure := Contain(func() error {
				take(socket)
				return nil
			})
			if failure != nil {
				log.Error().Err(failure).Stringer("from", socket.RemoteAddr()).Msg("connection failed")
				socket.Close()
			}
		case errors.Is(err, net.ErrClosed):
			return
		default:
			log.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func oncePerSecond() zerolog.Sampler { return &zerolog.BurstSampler{Burst: 1, Period: time.Second} }

// Links is how every connection between members is opened, on the election, quorum and observer master ports:
// TLS, the proof of the secret, the port's own greeting if it has one, then SASL. The acceptor's Gate then
// admits or refuses the caller. The zero value is plain TCP.
//
// The steps set no socket deadlines. On a timeout the socket is closed, which fails the running step.
type Links struct {
	// Connect, if set, makes every TCP connection, in place of the function that OpenAny is given.
	Connect DialFunc
	// DialTLS runs the client side of the TLS handshake with the member at host. Nil means plain text.
	DialTLS func(ctx context.Context, socket net.Conn, host string) (*tls.Conn, error)
	// Incoming says whether our own ports accept TLS, plain text or both.
	Incoming Transport
	// Gate proves that we know the ensemble's secret, and authorizes incoming connections. It is nil for a port
	// that members do not use.
	Gate *peerauth.Gate
	// AwaitChallenge makes Open wait for the gate's challenge until Timeout, in place of maxChallengeWait. It is for a
	// port on which every server that takes no proof hangs up at once.
	AwaitChallenge bool
	// Prove authenticates us to the member at host. Nil skips that step.
	Prove func(ctx context.Context, conn net.Conn, host string) error
	// Check authenticates a member that has dialled us. It returns the connection to use from then on, which
	// replays any bytes that Check has read ahead. It may accept a member that has not logged in. Nil accepts
	// all.
	Check func(conn net.Conn) (_ net.Conn, loggedIn bool, err error)
	// Timeout bounds all steps together on one connection, except for Admit. 0 means 10 s.
	Timeout time.Duration
	// Refusals counts the callers that Admit does not admit. It may be nil.
	Refusals *Refusals
}

// ErrUntrusted marks a failure of TLS or of authentication, or a refusal by the gate, as opposed to a peer that is just not there.
var ErrUntrusted = errors.New("cannot secure the connection")

// maxChallengeWait is how long we wait for a challenge after offering to prove the secret. That is several round
// trips on any link. Most servers that do not know the offer hang up at once, but a Java leader reads nothing
// until it has loaded its data.
const maxChallengeWait = time.Second

// Open connects to the member at address by dial, and runs all steps. If that member does not support the proof
// of the secret, as Java does not, Open dials once more and skips that step.
func (l Links) Open(ctx context.Context, dial func(context.Context) (net.Conn, error), address string, greeting []byte) (net.Conn, error) {
	conn, err := l.openOnce(ctx, dial, address, greeting)
	if errors.Is(err, peerauth.ErrNoChallenge) {
		l.Gate = nil
		return l.openOnce(ctx, dial, address, greeting)
	}
	return conn, err
}

func (l Links) openOnce(ctx context.Context, dial func(context.Context) (net.Conn, error), address string, greeting []byte) (net.Conn, error) {
	socket, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(address) // The dial has succeeded, so the address is valid.
	ctx, cancel := context.WithTimeout(ctx, l.timeout())
	defer cancel()
	return runHandshake(ctx, socket, func() (net.Conn, error) {
		conn := socket
		if l.DialTLS != nil {
			secured, err := l.DialTLS(ctx, socket, host)
			if err != nil {
				return nil, untrusted(err)
			}
			conn = noAlertConn{secured}
		}
		if err := l.Gate.Prove(conn, l.challengeWait()); err != nil {
			return nil, err
		}
		if len(greeting) > 0 {
			if _, err := conn.Write(greeting); err != nil {
				return nil, err
			}
		}
		if l.Prove == nil {
			return conn, nil
		}
		return conn, untrusted(l.Prove(ctx, conn, host))
	})
}

func (l Links) timeout() time.Duration { return cmp.Or(l.Timeout, handshakeTimeout) }

func (l Links) challengeWait() time.Duration {
	if l.AwaitChallenge {
		return l.timeout()
	}
	return min(maxChallengeWait, l.timeout()/2)
}

// Admit runs the acceptor's side of all steps, and closes the socket if one fails. readGreeting may be nil.
func (l Links) Admit(ctx context.Context, socket net.Conn, readGreeting func(io.Reader) error) (net.Conn, error) {
	conn, err := l.admit(ctx, socket, readGreeting)
	switch {
	case errors.Is(err, ErrUntrusted):
		l.Refusals.Add(RefusedUntrusted)
	case errors.Is(err, wire.ErrMalformed):
		l.Refusals.Add(RefusedMalformed)
	case errors.Is(err, context.DeadlineExceeded):
		l.Refusals.Add(RefusedTimeout)
	case errors.Is(err, errEvicted):
		l.Refusals.Add(RefusedEvicted)
	}
	return conn, err
}

func (l Links) admit(ctx context.Context, socket net.Conn, readGreeting func(io.Reader) error) (net.Conn, error) {
	return runHandshake(ctx, socket, func() (net.Conn, error) {
		conn := socket
		caller := peerauth.Caller{Address: remoteOf(socket).Addr()}
		secured, err := l.Incoming.handshake(ctx, socket, socket)
		if err != nil {
			return nil, err
		}
		if secured != nil {
			conn = noAlertConn{secured}
			caller.Authenticated = len(secured.ConnectionState().VerifiedChains) > 0
		}
		if l.Gate != nil {
			if conn, caller.Proof, err = takeProof(conn); err != nil {
				return nil, err
			}
		}
		if readGreeting != nil {
			if err := readGreeting(conn); err != nil {
				return nil, err
			}
		}
		if l.Check != nil {
			var loggedIn bool
			if conn, loggedIn, err = l.Check(conn); err != nil {
				return nil, untrusted(err)
			}
			caller.Authenticated = caller.Authenticated || loggedIn
		}
		return conn, untrusted(l.Gate.Admit(ctx, caller))
	})
}

// runHandshake closes the socket if steps fail or panic, or if ctx ends before they do.
func runHandshake[T any](ctx context.Context, socket net.Conn, steps func() (T, error)) (none T, err error) {
	stopClosing := context.AfterFunc(ctx, func() { socket.Close() })
	var result T
	err = Contain(func() (err error) {
		result, err = steps()
		return err
	})
	if errors.Is(err, ErrPanic) {
		err = untrusted(err) // Callers log only ErrUntrusted.
	}
	if !stopClosing() {
		return none, fmt.Errorf("the handshake did not end: %w", context.Cause(ctx))
	}
	if err != nil {
		socket.Close()
		return none, err
	}
	return result, nil
}

func untrusted(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%w: %w", ErrUntrusted, err)
}

// noAlertConn is a TLS connection that closes without sending close_notify, which could block for seconds on a peer
// that has stopped reading. Members frame their packets, so they detect truncation without it.
type noAlertConn struct{ *tls.Conn }

func (a noAlertConn) Close() error { return a.NetConn().Close() }

// Dial connects to a leader or an observer master at any of its addresses, resolving names anew.
func (l Links) Dial(ctx context.Context, addresses []string) (net.Conn, error) {
	return l.OpenAny(ctx, connect, addresses, nil)
}

// connect retries a failed dial briefly. A Java member listens only once it leads, which can be a little after
// we have elected it.
func connect(ctx context.Context, address string) (net.Conn, error) {
	const (
		timeout  = 5 * time.Second
		retryFor = 600 * time.Millisecond
		pause    = 10 * time.Millisecond
	)
	for began := time.Now(); ; {
		socket, err := (&net.Dialer{Timeout: timeout, KeepAlive: -1}).DialContext(ctx, "tcp", address)
		if err == nil || time.Since(began) > retryFor {
			return socket, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(pause):
		}
	}
}

// maxHandshakes is more than the members that can be dialling a new leader at one moment.
const maxHandshakes = 64

// Accept passes each admitted connection to take, until listener is closed. Handshakes run concurrently, and so
// may calls of take. Cancelling ctx aborts the handshakes.
func (l Links) Accept(ctx context.Context, listener net.Listener, log zerolog.Logger, take func(net.Conn)) {
	var workers sync.WaitGroup
	defer workers.Wait()
	handshakes := Handshakes{Limit: maxHandshakes, Timeout: l.timeout()}
	var repeats Repeats
	Accept(listener, log, func(socket net.Conn) {
		ctx, end := handshakes.Begin(ctx, socket)
		workers.Go(func() {
			conn, err := l.Admit(ctx, socket, nil)
			end()
			if err == nil {
				take(conn)
			} else if errors.Is(err, ErrUntrusted) && repeats.AllowFor(socket, err) {
				log.Warn().Err(err).Stringer("from", socket.RemoteAddr()).Stringer("port", listener.Addr()).Msg("connection refused")
			}
		})
	})
}
