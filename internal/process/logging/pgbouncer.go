package logging

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"time"

	"go.uber.org/zap/buffer"
	"go.uber.org/zap/zapcore"
)

// pgbouncerEncoder writes lines in PgBouncer's shape, for the tools that parse them.
type pgbouncerEncoder struct {
	*zapcore.MapObjectEncoder // It holds the fields given to Logger.With.
	buffers                   buffer.Pool
	withTime                  bool
	pid                       int
}

func newPgBouncerEncoder(withTime bool) pgbouncerEncoder {
	return pgbouncerEncoder{zapcore.NewMapObjectEncoder(), buffer.NewPool(), withTime, os.Getpid()}
}

func (e pgbouncerEncoder) Clone() zapcore.Encoder { return e.with(nil) }

func (e pgbouncerEncoder) with(fields []zapcore.Field) pgbouncerEncoder {
	inherited := e.Fields
	e.MapObjectEncoder = zapcore.NewMapObjectEncoder()
	maps.Copy(e.Fields, inherited)
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
			e.AddString(field.Key, errorText(err))
		} else {
			field.AddTo(e)
		}
	}
	return e
}

// errorText gives a system error the capital letter that it has in PgBouncer's log.
func errorText(err error) string {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err.Error()
	}
	text := errno.Error()
	return strings.Replace(err.Error(), text, strings.ToUpper(text[:1])+text[1:], 1)
}

func (e pgbouncerEncoder) EncodeEntry(entry zapcore.Entry, fields []zapcore.Field) (*buffer.Buffer, error) {
	line := e.buffers.Get()
	if e.withTime {
		line.AppendTime(entry.Time, "2006-01-02 15:04:05.000 MST")
		line.AppendString(fmt.Sprintf(" [%d] %s ", e.pid, levelTag(entry.Level)))
	}
	line.AppendString(entryFields(e.with(fields).Fields).describe(entry.Message))
	line.AppendByte('\n')
	return line, nil
}

func levelTag(level zapcore.Level) string {
	switch level {
	case zapcore.InfoLevel:
		return "LOG"
	case zapcore.WarnLevel:
		return "WARNING"
	}
	return level.CapitalString()
}

// entryFields are one entry's fields. Each is removed as it is written, so that none appears twice.
type entryFields map[string]any

// describe rewords the entries that PgBouncer also has. Those get no further fields, which would break a parser.
func (f entryFields) describe(message string) string {
	database, user := f.text("database", "(nodb)"), f.text("user", "(nouser)")
	prefix := f.connection(database, user)
	switch message {
	case "client connected":
		return prefix + fmt.Sprintf("login attempt: db=%s user=%s tls=%s replication=%s",
			database, user, f.text("tls", "no"), f.text("replication", "no"))
	case "server connected":
		return prefix + "new connection to server" + f.take(" (from %s)", "from")
	case "client disconnected", "server disconnected", "login failed":
		age, _ := f["age"].(time.Duration)
		return prefix + fmt.Sprintf("closing because: %s (age=%ds)", f.text("reason", message), age/time.Second)
	case "listening":
		return "listening on " + f.text("addr", "")
	case "process up":
		return message + f.take(": %s", "version")
	case "stats":
		return f.statsLine()
	}
	cause := f.take(": %s", "reason") + f.take(": %s", "error")
	return prefix + message + cause + f.remainder()
}

// connection names the connection that the entry is about, if any.
func (f entryFields) connection(database, user string) string {
	side, address := 'C', f.take("%s", "client")
	if address == "" {
		side, address = 'S', f.take("%s", "server")
	}
	if address == "" {
		return ""
	}
	id, _ := f["id"].(uint64)
	for _, key := range []string{"id", "database", "user"} {
		delete(f, key)
	}
	return fmt.Sprintf("%c-0x%x: %s/%s@%s ", side, id, database, user, address)
}

func (f entryFields) text(key, otherwise string) string {
	switch value := f[key]; value {
	case nil, "", false:
		return otherwise
	case true:
		return "yes"
	default:
		return fmt.Sprint(value)
	}
}

// take removes a field and puts it in format, or gives "" if it is empty.
func (f entryFields) take(format, key string) string {
	value := f.text(key, "")
	delete(f, key)
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func (f entryFields) remainder() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(f)) {
		value := fmt.Sprint(f[key])
		if value == "" || strings.ContainsAny(value, ` ="`) {
			value = strconv.Quote(value)
		}
		text.WriteString(" " + key + "=" + value)
	}
	return text.String()
}
