package frontend

import (
	"time"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/monitor/report"
	"github.com/troupe/troupe/netio"
)

// closeLog says why connections have ended. At the default level it writes a few lines a minute for each reason, so that a
// flood of one hides no other. The rest go to the debug level, and the metric counts them all.
type closeLog struct {
	log      zerolog.Logger
	byReason [report.Reasons]zerolog.Logger
	// strangers further limits the lines about connections without a session, such as a load balancer's health checks.
	strangers netio.Repeats
}

func newCloseLog(log zerolog.Logger) *closeLog {
	const linesPerMinute = 10
	l := &closeLog{log: log}
	for reason := range l.byReason {
		l.byReason[reason] = log.Sample(&zerolog.BurstSampler{Burst: linesPerMinute, Period: time.Minute})
	}
	return l
}

func (l *closeLog) write(now time.Time, c *client, reason report.Reason, cause error) {
	var line *zerolog.Event
	level := levelFor(reason)
	if level > zerolog.DebugLevel && (c.sessionID != 0 || l.strangers.Allow(now, c.conn.Remote().String(), cause.Error())) {
		line = l.byReason[reason].WithLevel(level)
	}
	if !line.Enabled() {
		line = l.log.Debug()
	}
	line.Stringer("client", c.conn.Remote()).Stringer("session", c.sessionID).AnErr("reason", cause).Msg("connection closed")
}

// levelFor leaves at debug what the client has chosen.
func levelFor(reason report.Reason) zerolog.Level {
	switch reason {
	case report.ClientLeft, report.SessionClosed, report.WordAnswered:
		return zerolog.DebugLevel
	case report.FrameTooLong, report.SlowClient, report.UnfinishedRequest, report.ClientAhead:
		return zerolog.WarnLevel
	default:
		return zerolog.InfoLevel
	}
}
