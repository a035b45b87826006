package logging

import (
	"encoding/json"
	"errors"
	"io"
	"strings"
	"testing"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const forged = "é\n2030-01-01T00:00:00.000Z info login\r\x1b[2J\u0085\u2028\u202e\\"

func TestUsersTextCannotForgeALine(t *testing.T) {
	for _, format := range []string{"text", "json", "pgbouncer"} {
		var out strings.Builder
		newLogger(&out, format, Level(0)).With(zap.String("user", forged)).Error(forged, zap.Error(errors.New(forged)))
		line, ended := strings.CutSuffix(out.String(), "\n")
		if !ended || strings.ContainsAny(line, "\n\r\x1b\u0085\u2028\u202e") || strings.Count(line, "é") != 3 {
			t.Errorf("%s: logged %q", format, out.String())
		}
	}
}

func TestJSONKeepsTheExactText(t *testing.T) {
	var out strings.Builder
	newLogger(&out, "json", Level(0)).Info(forged, zap.String("user", forged))
	var entry map[string]string
	if err := json.Unmarshal([]byte(out.String()), &entry); err != nil {
		t.Fatal(err)
	}
	if entry["msg"] != forged || entry["user"] != forged || entry["level"] != "info" {
		t.Errorf("logged %q", entry)
	}
}

func TestVerboseTurnsOnDebugLinesWhileRunning(t *testing.T) {
	var out strings.Builder
	level := zap.NewAtomicLevelAt(Level(0))
	log := newLogger(&out, "text", level)
	log.Debug("hidden")
	level.SetLevel(Level(1))
	log.Debug("shown")
	if got := out.String(); strings.Contains(got, "hidden") || !strings.HasSuffix(got, " debug shown\n") {
		t.Errorf("logged %q", got)
	}
}

func newLogger(out io.Writer, format string, level zapcore.LevelEnabler) *zap.Logger {
	return zap.New(newCore(out, newEncoder(format, true), level))
}
