package logging

import (
	"log/syslog"
	"strconv"
	"strings"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"pooler/internal/config"
)

// systemLog connects at the first entry, so that syslog may start after the pooler.
type systemLog struct {
	network, address string // Both are empty for the local syslog.
	wanted           atomic.Pointer[config.Settings]
	queue            writeQueue

	// Only the queue's goroutine uses these.
	settings *config.Settings
	writer   *syslog.Writer // writer is nil until connected.
}

func (l *systemLog) configure(s *config.Settings) {
	wanted := *s
	l.wanted.Store(&wanted)
	l.queue.put(0, l.applySettings)
}

// applySettings drops a connection that was made under other settings.
func (l *systemLog) applySettings() {
	wanted := l.wanted.Load()
	if l.writer != nil && l.settings != wanted {
		_ = l.writer.Close() // nothing is buffered
		l.writer = nil
	}
	l.settings = wanted
}

func (l *systemLog) on() bool {
	s := l.wanted.Load()
	return s != nil && s.Syslog
}

func facility(name string) syslog.Priority {
	if n, err := strconv.Atoi(strings.TrimPrefix(name, "local")); err == nil {
		return syslog.LOG_LOCAL0 + syslog.Priority(n)*(syslog.LOG_LOCAL1-syslog.LOG_LOCAL0)
	}
	switch name {
	case "auth":
		return syslog.LOG_AUTH
	case "authpriv":
		return syslog.LOG_AUTHPRIV
	case "user":
		return syslog.LOG_USER
	}
	return syslog.LOG_DAEMON
}

// cores has one core for each severity. As with PgBouncer, debug lines are not sent.
func (l *systemLog) cores(format string) []zapcore.Core {
	core := func(level zapcore.Level, send func(*syslog.Writer, string) error) zapcore.Core {
		enabled := func(entry zapcore.Level) bool { return min(entry, zap.ErrorLevel) == level && l.on() }
		return newCore(severity{l, send}, newEncoder(format, false), zap.LevelEnablerFunc(enabled))
	}
	return []zapcore.Core{
		core(zap.InfoLevel, (*syslog.Writer).Info),
		core(zap.WarnLevel, (*syslog.Writer).Warning),
		core(zap.ErrorLevel, (*syslog.Writer).Err),
	}
}

// severity writes lines to syslog at one severity.
type severity struct {
	*systemLog
	send func(*syslog.Writer, string) error
}

func (s severity) Write(line []byte) (int, error) {
	text := string(line)
	s.queue.put(len(text), func() {
		s.applySettings()
		if s.writer == nil && s.settings.Syslog {
			// The next line tries again.
			s.writer, _ = syslog.Dial(s.network, s.address, facility(s.settings.SyslogFacility), s.settings.SyslogIdent)
		}
		if s.writer != nil {
			_ = s.send(s.writer, text) // it reconnects by itself
		}
	})
	return len(line), nil
}
