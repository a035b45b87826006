// Package instance has the little that all parts of one running pooler share: the configuration in force, the log,
// connection IDs and the signal to stop. Any goroutine may use it.
package instance

import (
	"context"
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/netio"
	"pooler/internal/observe/queries"
	"pooler/internal/observe/stats"
	"pooler/internal/process/panics"
	"pooler/internal/proto"
)

// CloseTimeout is how long a peer gets to read what was last sent to it.
const CloseTimeout = 5 * time.Second

// Instance is one running pooler.
type Instance struct {
	// Log is set once, before anything runs.
	Log     *zap.Logger
	Keyring *auth.Keyring
	// Pacer spaces out the expensive steps of logins.
	Pacer    *netio.Pacer
	Failures stats.Failures
	Refusals stats.Refusals
	Queries  queries.Table
	// Tracer is nil without traces. It is set once, before anything runs.
	Tracer queries.Tracer
	// Context ends when Stop is called. Its cause is the error for the clients that remain.
	Context context.Context
	Stop    context.CancelCauseFunc

	config atomic.Pointer[Config]
	lastID atomic.Uint64
}

// New reads every file that the configuration names, so that the process may then give up its rights to them. It reports
// what would stop a start, short of opening a socket.
func New(cfg *config.Config) (*Instance, error) {
	pacer, err := netio.NewPacer(runtime.GOMAXPROCS(0))
	if err != nil {
		return nil, err
	}
	in := &Instance{Log: zap.NewNop(), Keyring: auth.NewKeyring(), Pacer: pacer}
	first, err := in.Load(cfg)
	if err != nil {
		return nil, errors.Join(err, pacer.Close())
	}
	in.SetConfig(first)
	in.Context, in.Stop = context.WithCancelCause(context.Background())
	return in, nil
}

// Config returns the configuration in force.
func (in *Instance) Config() *Config { return in.config.Load() }

// SetConfig is for the registry, which changes its pools in the same step.
func (in *Instance) SetConfig(cfg *Config) { in.config.Store(cfg) }

// NextID numbers a connection, for the log and the console.
func (in *Instance) NextID() uint64 { return in.lastID.Add(1) }

// Go runs work on a goroutine of its own, where a panic is only logged.
func (in *Instance) Go(work func()) {
	go func() { _ = panics.Catch(in.Log, work) }()
}

// ShuttingDown is the error for a client of a pooler that is stopping.
func ShuttingDown() *proto.Error { return proto.Fatalf(proto.AdminShutdown, "server shutting down") }
