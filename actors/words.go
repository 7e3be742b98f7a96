package actors

import (
	"errors"

	"github.com/troupe/troupe/internal/words"
)

var errWordAnswered = errors.New("a four-letter word was answered")

// Words returns what answers the four-letter words. The admin commands share its state.
func (m *Member) Words() *words.Desk { return m.words }

// answerWord reports whether the connection opened with a four-letter word.
func (s *session) answerWord() bool {
	question, whole := s.loop.member.words.Parse(s.conn.Unread())
	if question.Word == "" || !whole {
		return question.Word != ""
	}
	l := s.loop
	s.stage = asking
	s.countReceived(nil)
	s.conn.StopReading()
	// Off the loop, since an answer can be long and can wait for a disk. It ends with the member's context.
	go func() {
		answer, err := l.member.words.Answer(l.member.ctx, question)
		l.net.Post(func() {
			if err == nil && !s.conn.Closing() {
				s.countSent()
				s.conn.SetOutput(answer)
			}
			s.conn.Close(errWordAnswered)
		})
	}()
	return true
}
