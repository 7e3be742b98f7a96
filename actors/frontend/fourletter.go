package frontend

import (
	"context"
	"errors"
	"slices"

	"github.com/troupe/troupe/netio"
)

var errWordAnswered = errors.New("a four-letter word was answered")

type wordAnswered struct {
	text []byte
	err  error
}

// answerWord reports whether the connection opened with a four-letter word.
func (s *session) answerWord() bool {
	desk, log := s.loop.front.options.Words, &s.loop.member.Log
	question, whole := desk.Parse(s.client.conn.Unread())
	if question.Word == "" || !whole {
		return question.Word != ""
	}
	s.stage = answeringWord
	s.client.hasSentWord = true
	s.countReceived(nil)
	s.client.conn.StopReading()
	identities, remote := slices.Clone(s.caller.Identities), s.client.conn.Remote()
	// Off the loop, since an answer can be long and can wait for a disk.
	s.offload(func(ctx context.Context) any {
		var answer wordAnswered
		answer.err = netio.Contain(func() (err error) {
			answer.text, err = desk.Answer(ctx, question, identities)
			return err
		})
		if errors.Is(answer.err, netio.ErrPanic) {
			log.Error().Err(answer.err).Stringer("client", remote).Str("word", question.Word).Msg("connection failed")
		}
		return answer
	})
	return true
}

func (s *session) onWordAnswered(answer wordAnswered) {
	if answer.err == nil {
		s.countSent()
		s.client.conn.SetOutput(answer.text)
	}
	s.close(errWordAnswered)
}
