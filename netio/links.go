package netio

import (
	"context"
	"errors"
	"net"
	"time"

	"github.com/rs/zerolog"
)

// Accept hands over each connection until l is closed. It outlasts a lack of descriptors.
func Accept(l net.Listener, log zerolog.Logger, take func(net.Conn)) {
	log = log.Sample(oncePerSecond())
	for {
		switch socket, err := l.Accept(); {
		case err == nil:
			take(socket)
		case errors.Is(err, net.ErrClosed):
			return
		default:
			log.Warn().Err(err).Msg("cannot accept a connection")
			time.Sleep(10 * time.Millisecond)
		}
	}
}

func oncePerSecond() zerolog.Sampler { return &zerolog.BurstSampler{Burst: 1, Period: time.Second} }

// Dial connects to a member, resolving its name anew. A Java member listens only once it leads,
// which can be a little after we have chosen it, so a refusal is retried for a moment.
func Dial(ctx context.Context, address string) (net.Conn, error) {
	const timeout, patience, pause = 5 * time.Second, 600 * time.Millisecond, 10 * time.Millisecond
	for began := time.Now(); ; {
		socket, err := (&net.Dialer{Timeout: timeout, KeepAlive: -1}).DialContext(ctx, "tcp", address)
		if err == nil || time.Since(began) > patience {
			return socket, err
		}
		select {
		case <-ctx.Done():
			return nil, err
		case <-time.After(pause):
		}
	}
}
