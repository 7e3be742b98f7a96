package main

import (
	"fmt"
	"io"
	"os"
	"time"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/troupe/troupe"
	"github.com/troupe/troupe/internal/cli/daemon"
	"github.com/troupe/troupe/internal/cli/serverlog"
)

// processLog is the log of a process that runs servers.
type processLog struct {
	zerolog.Logger
	writer *serverlog.Writer
	// flagLevel is that of --log-level. It counts while zoo.cfg has no logLevel.
	flagLevel zerolog.Level
	// file is nil if the log goes to standard error.
	file *daemon.LogFile
}

// openProcessLog logs to the file at path, or to standard error if that is empty.
func openProcessLog(cmd *cobra.Command, path string) (*processLog, error) {
	log, err := logger(cmd)
	if err != nil {
		return nil, err
	}
	p := &processLog{flagLevel: log.GetLevel()}
	out := logOutput()
	if path != "" {
		if p.file, err = daemon.OpenLog(path); err != nil {
			return nil, err
		}
		out = p.file
	}
	p.writer = serverlog.NewWriter(out, p.flagLevel)
	p.Logger = log.Output(p.writer).Level(min(p.flagLevel, zerolog.DebugLevel)).Sample(p.writer)
	return p, nil
}

// logger writes to standard error, at the level of --log-level.
func logger(cmd *cobra.Command) (zerolog.Logger, error) {
	name := cmd.Flag("log-level").Value.String()
	level, err := zerolog.ParseLevel(name)
	if err != nil {
		return zerolog.Nop(), fmt.Errorf("--log-level: %q is no level; use debug, info, warn or error", name)
	}
	zerolog.TimeFieldFormat = "2006-01-02T15:04:05.000Z07:00"
	return zerolog.New(logOutput()).Level(level).With().Timestamp().Logger(), nil
}

// logOutput is standard error: for people on a terminal, and JSON elsewhere.
func logOutput() io.Writer {
	if term.IsTerminal(int(os.Stderr.Fd())) {
		return zerolog.ConsoleWriter{Out: os.Stderr, TimeFormat: time.TimeOnly + ".000"}
	}
	return os.Stderr
}

// levelOf takes a valid config.
func (p *processLog) levelOf(config troupe.Config) zerolog.Level {
	if config.LogLevel == "" {
		return p.flagLevel
	}
	level, _ := zerolog.ParseLevel(config.LogLevel)
	return level
}

// begin sets the level of a server that is about to start.
func (p *processLog) begin(config troupe.Config) {
	level := p.levelOf(config)
	// troupe start always passes the flag, so only a value other than the default shows that somebody has asked for it.
	if level != p.flagLevel && p.flagLevel != zerolog.InfoLevel {
		p.Warn().Msgf("--log-level %v has no effect while logLevel is set, to %v", p.flagLevel, level)
	}
	p.writer.SetLevel(level)
}

// reopen lets go of a log file that has been moved away.
func (p *processLog) reopen() error {
	if p.file == nil {
		return nil
	}
	return p.file.Reopen()
}
