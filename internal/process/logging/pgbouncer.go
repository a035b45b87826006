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
	*zapcore.MapObjectEncoder // the fields given to Logger.With
	buffers                   buffer.Pool
	stamped                   bool
	pid                       int
}

func newPgBouncerEncoder(stamped bool) pgbouncerEncoder {
	return pgbouncerEncoder{zapcore.NewMapObjectEncoder(), buffer.NewPool(), stamped, os.Getpid()}
}

func (e pgbouncerEncoder) Clone() zapcore.Encoder { return e.with(nil) }

func (e pgbouncerEncoder) with(fields []zapcore.Field) pgbouncerEncoder {
	inherited := e.Fields
	e.MapObjectEncoder = zapcore.NewMapObjectEncoder()
	maps.Copy(e.Fields, inherited)
	for _, field := range fields {
		if err, ok := field.Interface.(error); ok && field.Type == zapcore.ErrorType {
			e.AddString(field.Key, asInC(err))
		} else {
			field.AddTo(e)
		}
	}
	return e
}

// asInC gives a system error the capital letter that it has in PgBouncer's log.
func asInC(err error) string {
	errno, ok := errors.AsType[syscall.Errno](err)
	if !ok {
		return err.Error()
	}
	text := errno.Error()
	return strings.Replace(err.Error(), text, strings.ToUpper(text[:1])+text[1:], 1)
}

func (e pgbouncerEncoder) EncodeEntry(entry zapcore.Entry, fields []zapcore.Field) (*buffer.Buffer, error) {
	line := e.buffers.Get()
	if e.stamped {
		line.AppendTime(entry.Time, "2006-01-02 15:04:05.000 MST")
		line.AppendString(fmt.Sprintf(" [%d] %s ", e.pid, levelTag(entry.Level)))
	}
	line.AppendString(details(e.with(fields).Fields).describe(entry.Message))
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

// details are one entry's fields. Each is removed as it is written, so that none appears twice.
type details map[string]any

// describe rewords the entries that PgBouncer also has. Those get no further fields, which would break a parser.
func (d details) describe(message string) string {
	database, user := d.text("database", "(nodb)"), d.text("user", "(nouser)")
	prefix := d.connection(database, user)
	switch message {
	case "client connected":
		return prefix + fmt.Sprintf("login attempt: db=%s user=%s tls=%s replication=%s",
			database, user, d.text("tls", "no"), d.text("replication", "no"))
	case "server connected":
		return prefix + "new connection to server" + d.take(" (from %s)", "from")
	case "client disconnected", "server disconnected", "login failed":
		age, _ := d["age"].(time.Duration)
		return prefix + fmt.Sprintf("closing because: %s (age=%ds)", d.text("reason", message), age/time.Second)
	case "listening":
		return "listening on " + d.text("addr", "")
	case "process up":
		return message + d.take(": %s", "version")
	case "stats":
		return d.statsLine()
	}
	cause := d.take(": %s", "reason") + d.take(": %s", "error")
	return prefix + message + cause + d.remainder()
}

// connection names the connection that the entry is about, if any.
func (d details) connection(database, user string) string {
	side, address := 'C', d.take("%s", "client")
	if address == "" {
		side, address = 'S', d.take("%s", "server")
	}
	if address == "" {
		return ""
	}
	id, _ := d["id"].(uint64)
	for _, key := range []string{"id", "database", "user"} {
		delete(d, key)
	}
	return fmt.Sprintf("%c-0x%x: %s/%s@%s ", side, id, database, user, address)
}

func (d details) text(key, otherwise string) string {
	switch value := d[key]; value {
	case nil, "", false:
		return otherwise
	case true:
		return "yes"
	default:
		return fmt.Sprint(value)
	}
}

// take removes a field and puts it in format, or gives "" if it is empty.
func (d details) take(format, key string) string {
	value := d.text(key, "")
	delete(d, key)
	if value == "" {
		return ""
	}
	return fmt.Sprintf(format, value)
}

func (d details) remainder() string {
	var text strings.Builder
	for _, key := range slices.Sorted(maps.Keys(d)) {
		value := fmt.Sprint(d[key])
		if value == "" || strings.ContainsAny(value, ` ="`) {
			value = strconv.Quote(value)
		}
		text.WriteString(" " + key + "=" + value)
	}
	return text.String()
}
