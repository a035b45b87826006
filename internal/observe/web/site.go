package web

import (
	"context"
	"embed"
	"hash/maphash"
	"io"
	"net/http"
	"net/netip"
	"sync"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
)

//go:embed assets
var assets embed.FS

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// Source is the running pooler. Requests call it concurrently.
type Source interface {
	// Leaving reports whether new clients should go to another address.
	Leaving() bool
	IsConsoleUser(ctx context.Context, user, password string, from netip.Addr) bool

	State() stats.RunState
	Databases() []stats.Database
	Pools() []stats.Pool
	History() []stats.PoolHistory
	Advice() []stats.Advice
	Budgets() []stats.Budget
	Holders() []stats.Holder
	Pins() []stats.Pin
	Hosts() []stats.Host
	Applications() []stats.Application
	Queries() []stats.Query
}

type site struct {
	source  Source
	version string
	log     *zap.Logger
	limiter loginLimiter

	mu     sync.Mutex // mu guards latest.
	latest *snapshot
}

// Metrics has the handlers of /metrics for anyone, and for those who may see the clients' names.
type Metrics struct{ Open, WithNames http.Handler }

// Handler serves every route of http_addr.
func Handler(source Source, metrics Metrics, version string, log *zap.Logger) http.Handler {
	s := &site{source: source, version: version, log: log, limiter: loginLimiter{seed: maphash.MakeSeed()}}
	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, r *http.Request) { http.ServeFileFS(w, r, assets, "assets/index.html") })
	mux.Handle("GET /assets/", http.FileServerFS(assets))
	mux.HandleFunc("GET /status.json", s.status)
	mux.HandleFunc("GET /pools.json", s.search)
	mux.HandleFunc("GET /login", s.login)
	mux.HandleFunc("GET /healthz", answerOK)
	mux.HandleFunc("GET /readyz", s.ready)
	mux.HandleFunc("GET /metrics", func(w http.ResponseWriter, r *http.Request) {
		if s.authorize(r) == nil {
			metrics.WithNames.ServeHTTP(w, r)
		} else {
			metrics.Open.ServeHTTP(w, r)
		}
	})
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		mux.ServeHTTP(w, r)
	})
}

func answerOK(w http.ResponseWriter, _ *http.Request) {
	_, _ = io.WriteString(w, "ok\n") // This fails only if the client has gone.
}

// ready ignores PostgreSQL's health: an outage would take every replica out at once, and clients could not even queue.
func (s *site) ready(w http.ResponseWriter, r *http.Request) {
	if s.source.Leaving() {
		http.Error(w, "shutting down", http.StatusServiceUnavailable)
		return
	}
	answerOK(w, r)
}
