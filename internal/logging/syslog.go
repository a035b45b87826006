package logging

import (
	"log/syslog"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"pooler/internal/config"
)

// systemLog connects when it has something to say, so that syslog may start after the pooler.
type systemLog struct {
	network, address string      // both empty: the machine's own
	on               atomic.Bool // written under mu

	mu       sync.Mutex
	ident    string
	facility syslog.Priority
	writer   *syslog.Writer // nil until connected
}

func (l *systemLog) configure(s *config.Settings) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.writer != nil {
		_ = l.writer.Close() // nothing is buffered
	}
	l.writer, l.ident, l.facility = nil, s.SyslogIdent, facility(s.SyslogFacility)
	l.on.Store(s.Syslog)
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
		enabled := func(entry zapcore.Level) bool { return min(entry, zap.ErrorLevel) == level && l.on.Load() }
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
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.writer == nil && s.on.Load() {
		s.writer, _ = syslog.Dial(s.network, s.address, s.facility, s.ident) // the next line tries again
	}
	if s.writer != nil {
		_ = s.send(s.writer, string(line)) // it reconnects by itself
	}
	return len(line), nil
}
