package sasl

import (
	"context"
	"errors"

	"github.com/troupe/troupe/internal/kerberos"
)

// GSSAPI is RFC 4752. Once the context stands, the server signs the security layers that it offers,
// and the client the one that it chooses. noLayer is that message for none, with no buffer size.
const noLayer = "\x01\x00\x00\x00"

func (s *Server) acceptTicket(token []byte) (Outcome, step, error) {
	established, reply, err := s.acceptor.Accept(token)
	if err != nil {
		return Outcome{}, nil, err
	}
	finish := func(token []byte) (Outcome, step, error) {
		choice, err := established.Unwrap(token)
		if err != nil {
			return Outcome{}, nil, err
		}
		if len(choice) < len(noLayer) || choice[0] != noLayer[0] {
			return Outcome{}, nil, errors.New("the client asks for a SASL security layer, and ZooKeeper has none")
		}
		return Outcome{Name: established.Client.String(), actingAs: string(choice[len(noLayer):])}, nil, nil
	}
	offer := func([]byte) (Outcome, step, error) {
		challenge, err := established.Wrap([]byte(noLayer))
		return Outcome{Challenge: challenge}, finish, err
	}
	if reply == nil {
		return offer(nil)
	}
	return Outcome{Challenge: reply}, offer, nil
}

func (l *Login) runGSSAPI(ctx context.Context, server kerberos.Principal, send RoundTrip) error {
	established, token, err := l.initiator.Initiate(ctx, server)
	if err != nil {
		return err
	}
	challenge, err := send.ask(token)
	if err != nil {
		return err
	}
	offer, err := established.Unwrap(challenge)
	if err != nil {
		return err
	}
	if len(offer) != len(noLayer) || offer[0]&noLayer[0] == 0 {
		return errors.New("the server insists on a SASL security layer")
	}
	// A Java member wants to be told who we act as.
	if token, err = established.Wrap([]byte(noLayer + established.Client.String())); err != nil {
		return err
	}
	_, err = send(token)
	return err
}
