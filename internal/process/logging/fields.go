package logging

import (
	"net"
	"time"

	"go.uber.org/zap"
)

// Disconnect adds to a connection's fields why it has ended, and how old it was.
func Disconnect(fields []zap.Field, reason string, since time.Time) []zap.Field {
	return append(fields, zap.String("reason", reason), zap.Duration("age", time.Since(since).Round(time.Millisecond)))
}

// Address writes an address as PgBouncer does.
func Address(addr net.Addr) string {
	if _, ok := addr.(*net.UnixAddr); ok {
		return "unix"
	}
	return addr.String()
}
