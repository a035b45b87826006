package upstream

import (
	"maps"
	"net"
	"strconv"
	"sync"
	"time"

	"go.uber.org/zap"

	"pooler/internal/server/backend"
	"pooler/internal/server/topology"
)

// fallbackWarningInterval is the least time between two warnings about one server.
const fallbackWarningInterval = 10 * time.Minute

// fallbacks remembers the servers to which sslmode prefer has lately fallen back to plain text.
type fallbacks struct {
	mu       sync.Mutex
	warnedAt map[string]time.Time
}

// warn logs a connection that is in plain text only because its TLS handshake has failed.
func (f *fallbacks) warn(log *zap.Logger, conn *backend.Conn, at topology.Endpoint) {
	if conn.FailedHandshake == nil {
		return
	}
	server := net.JoinHostPort(at.Host, strconv.Itoa(at.Port))
	if f.claimWarning(server, time.Now()) {
		log.Warn("the TLS handshake failed, so server_tls_sslmode prefer falls back to plain text",
			zap.String("server", server), zap.Error(conn.FailedHandshake))
	}
}

// claimWarning reports whether a warning about the server is due, and counts it as given.
func (f *fallbacks) claimWarning(server string, now time.Time) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	maps.DeleteFunc(f.warnedAt, func(_ string, at time.Time) bool { return now.Sub(at) >= fallbackWarningInterval })
	if _, warned := f.warnedAt[server]; warned {
		return false
	}
	if f.warnedAt == nil {
		f.warnedAt = map[string]time.Time{}
	}
	f.warnedAt[server] = now
	return true
}
