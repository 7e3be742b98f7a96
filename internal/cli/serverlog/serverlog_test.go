package serverlog

import (
	"bytes"
	"io"
	"strings"
	"testing"

	"github.com/rs/zerolog"
)

func TestTheNewestWarningsAreKeptAtAnyLevel(t *testing.T) {
	var out bytes.Buffer
	w := NewWriter(&out, zerolog.ErrorLevel)
	log := zerolog.New(w)
	for i := range 2 * keptWarnings {
		log.Warn().Int("n", i).Send()
		log.Info().Send()
	}
	kept := string(w.Warnings())
	if out.Len() != 0 || strings.Count(kept, "\n") != keptWarnings || !strings.HasPrefix(kept, `{"level":"warn","n":500}`) {
		t.Errorf("wrote %q, and kept %q", &out, kept)
	}
}

func TestRedaction(t *testing.T) {
	for line, want := range map[string]string{
		`"path":"/app/secret name"`:                                   `"path":"/app/..."`,
		`"path":"secret"`:                                             `"path":""`,
		`"path":"/data"`:                                              `"path":"/data"`,
		`"path":"/data/secret"`:                                       `"path":"/data/..."`,
		`"path":"/` + strings.Repeat("x", 200) + `"`:                  `"path":"/..."`,
		`"message":"\"/app/a \\\" secret\" is over its soft quota"`:   `"message":"\"/app/...\" is over its soft quota"`,
		`"message":"node /app/secret is 1/2 of /data/troupe/log.1"`:   `"message":"node /app/... is 1/2 of /data/troupe/log.1"`,
		`"message":"failed\nmain.(*T).f({0x73656372, 0x2?})\n\tf.go"`: `"message":"failed\nmain.(*T).f(...)\n\tf.go"`,
		`"session":72057594037927937`:                                 `"session":72057594037927937`,
	} {
		log := "a panic\n" + `{"level":"info","znode":"/app/secret"}` + "\n" + `{"level":"warn",` + line + "}\n"
		if got := string(Redactor{Dirs: []string{"/data", ""}}.Warnings([]byte(log))); got != `{"level":"warn",`+want+"}\n" {
			t.Errorf("%s became %s", line, got)
		}
	}
}

func TestDebugLinesAreFormattedOnlyWhileTheyAreWritten(t *testing.T) {
	w := NewWriter(io.Discard, zerolog.ErrorLevel)
	log := zerolog.New(w).Sample(w)
	if log.Debug().Enabled() || !log.Info().Enabled() {
		t.Error("debug lines are formatted in vain, or the audit log's lines are dropped")
	}
	w.SetLevel(zerolog.DebugLevel)
	if !log.Debug().Enabled() {
		t.Error("debug lines stay off")
	}
}
