package logging

import (
	"bytes"
	"fmt"
	"io"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap/zapcore"
)

func newCore(out io.Writer, encoder zapcore.Encoder, level zapcore.LevelEnabler) zapcore.Core {
	return zapcore.NewCore(encoder, zapcore.Lock(zapcore.AddSync(oneLine{out})), level)
}

// newEncoder leaves out the time and level unless withTime is set, because syslog adds its own.
func newEncoder(format string, withTime bool) zapcore.Encoder {
	options := zapcore.EncoderConfig{
		NameKey:          "logger",
		MessageKey:       "msg",
		EncodeTime:       zapcore.TimeEncoderOfLayout("2006-01-02T15:04:05.000Z07:00"),
		EncodeLevel:      zapcore.LowercaseLevelEncoder,
		EncodeDuration:   zapcore.StringDurationEncoder,
		ConsoleSeparator: " ",
	}
	if withTime {
		options.TimeKey, options.LevelKey = "time", "level"
	}
	switch format {
	case "json":
		return zapcore.NewJSONEncoder(options)
	case "pgbouncer":
		return newPgBouncerEncoder(withTime)
	}
	return zapcore.NewConsoleEncoder(options)
}

// Level is the level that the verbose setting asks for.
func Level(verbose int) zapcore.Level {
	if verbose > 0 {
		return zapcore.DebugLevel
	}
	return zapcore.InfoLevel
}

// oneLine escapes what zap lets through: anything in a text message, and Unicode's
// line breaks and controls everywhere. zap writes each entry with a single call.
type oneLine struct{ out io.Writer }

func (w oneLine) Write(entry []byte) (int, error) {
	line := make([]byte, 0, len(entry))
	for _, r := range string(bytes.TrimSuffix(entry, []byte("\n"))) {
		if unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Zl, unicode.Zp, unicode.Bidi_Control) {
			line = fmt.Appendf(line, `\u%04x`, r) // This is JSON's escape, so JSON stays valid.
		} else {
			line = utf8.AppendRune(line, r)
		}
	}
	if _, err := w.out.Write(append(line, '\n')); err != nil {
		return 0, err
	}
	return len(entry), nil
}
