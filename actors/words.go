package actors

import (
	"errors"
	"time"

	"github.com/troupe/troupe/internal/words"
)

var errWordAnswered = errors.New("a four-letter word was answered")

// answerWord reports whether the connection opened with a four-letter word.
func (s *session) answerWord() bool {
	in, l := s.conn.Unread(), s.loop
	if len(in) < 4 || !words.IsWord(string(in[:4])) {
		return false
	}
	word, report := string(in[:4]), l.report()
	answer := func() {
		s.conn.SetOutput(append(s.conn.Output(), words.Answer(word, report)...))
		s.conn.Close(errWordAnswered)
	}
	if s.stage = asking; words.CountsTraffic(word) {
		s.conn.StopReading()
		l.gather(s, report, &counts{}, word == "stat", answer)
	} else {
		answer()
	}
	return true
}

func (l *loop) report() *words.Report {
	m := l.member
	r := &words.Report{Config: m.config, ClientAddress: m.ports.Client.Addr().String(), Uptime: l.now, Connections: m.clients.Connections()}
	if l.role != nil {
		r.Mode, r.Members, r.Census = string(l.mode), l.members, l.census
		r.Zxid, r.Nodes, r.Sessions = max(l.view.Zxid(), l.epoch.Start()), l.view.NodeCount(), l.view.SessionCount()
	}
	return r
}

// gather takes a report round the loops, and calls done back on the asker's.
func (l *loop) gather(asker *session, r *words.Report, total *counts, listClients bool, done func()) {
	if total.add(l.traffic); listClients {
		for _, s := range l.conns {
			r.Clients = append(r.Clients, words.Client{
				Address: s.conn.Remote(), Asking: s.stage == asking, Queued: s.queue.len(), Received: s.received, Sent: s.sent,
			})
		}
	}
	next := l.next()
	if next != asker.loop {
		next.net.Post(func() { next.gather(asker, r, total, listClients, done) })
		return
	}
	r.Received, r.Sent, r.Outstanding = total.received, total.sent, total.outstanding
	r.LeastLatency, r.MeanLatency, r.MostLatency = total.least, total.total/time.Duration(max(total.timed, 1)), total.most
	next.net.Post(done)
}
