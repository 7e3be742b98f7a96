// Package serverlog is the log of a server's process: a level that can change while it runs, a file that can be
// reopened, and the recent warnings. It is not offered to other programs.
package serverlog

import (
	"bytes"
	"io"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/rs/zerolog"

	"github.com/troupe/troupe/internal/security/audit"
)

// Together these bound the recent warnings at 4 MiB. They usually take some 100 KB.
const keptWarnings, maxWarningBytes = 500, 8 << 10

// QuotesConfig is the field that marks a line about zoo.cfg. Its text may quote a line of that file, such as a
// password that has slipped onto a line of its own.
const QuotesConfig = "config"

// auditEnding is how an entry of the audit log ends, since zerolog writes the message last.
const auditEnding = `"message":"` + audit.Message + "\"}\n"

// Writer takes the lines of a logger that lets all levels through. A logger's own level cannot change once copies
// of it have been handed out. It is safe for concurrent use.
type Writer struct {
	out   io.Writer
	level atomic.Int32

	mu sync.Mutex
	// warnings has the oldest first.
	warnings [][]byte
}

// NewWriter returns a writer that passes on the lines from level up.
func NewWriter(out io.Writer, level zerolog.Level) *Writer {
	w := &Writer{out: out}
	w.SetLevel(level)
	return w
}

// SetLevel takes effect with the next line.
func (w *Writer) SetLevel(level zerolog.Level) { w.level.Store(int32(level)) }

// Level returns the lowest level that is written.
func (w *Writer) Level() zerolog.Level { return zerolog.Level(w.level.Load()) }

// Sample implements zerolog.Sampler, so that debug lines are not even formatted while they would be dropped.
func (w *Writer) Sample(level zerolog.Level) bool { return level >= min(w.Level(), zerolog.InfoLevel) }

// Write passes on a line that has no level.
func (w *Writer) Write(line []byte) (int, error) { return w.out.Write(line) }

// WriteLevel implements zerolog.LevelWriter. The audit log passes at any level.
func (w *Writer) WriteLevel(level zerolog.Level, line []byte) (int, error) {
	if level >= zerolog.WarnLevel && len(line) <= maxWarningBytes {
		w.keep(line)
	}
	if level < w.Level() && !bytes.HasSuffix(line, []byte(auditEnding)) {
		return len(line), nil
	}
	return w.out.Write(line)
}

func (w *Writer) keep(line []byte) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if len(w.warnings) == keptWarnings {
		w.warnings = slices.Delete(w.warnings, 0, 1)
	}
	w.warnings = append(w.warnings, bytes.Clone(line))
}

// Warnings returns the last lines of the levels warn and error, also those that the level kept out of the log.
func (w *Writer) Warnings() []byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return bytes.Join(w.warnings, nil)
}
