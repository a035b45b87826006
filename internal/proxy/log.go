package proxy

import (
	"net"
	"time"

	"go.uber.org/zap"
)

// ending gives the fields of a disconnect's entry in the log.
func ending(reason string, since time.Time) []zap.Field {
	return []zap.Field{zap.String("reason", reason), zap.Duration("age", time.Since(since).Round(time.Millisecond))}
}

func addressOf(addr net.Addr) string {
	if _, ok := addr.(*net.UnixAddr); ok {
		return "unix"
	}
	return addr.String()
}

func scope(database string) zap.Field {
	if database == "" {
		return zap.Skip()
	}
	return zap.String("database", database)
}

func (p *Proxy) logPanic(value any) {
	p.log.Error("internal error; closing one connection", zap.Any("panic", value), zap.StackSkip("stack", 2))
}
