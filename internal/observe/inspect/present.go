package inspect

import (
	"context"
	"errors"
	"net"
	"os"
	"strconv"
	"strings"

	"pooler/internal/config"
	"pooler/internal/observe/advice"
	"pooler/internal/observe/stats"
	"pooler/internal/pool"
	"pooler/internal/proto"
	"pooler/internal/server/backend"
	"pooler/internal/server/diagnostics"
	"pooler/internal/server/registry"
)

// observed is one pool while its diagnosis is made.
type observed struct {
	advice.Pool
	source    *registry.Pool
	condition pool.Condition
}

// observe describes a pool by what it knows itself, without its history or its holders.
func observe(p *registry.Pool) observed {
	settings, snapshot, condition := p.Settings(), p.Backends.Snapshot(), p.Backends.Condition()
	o := observed{source: p, condition: condition, Pool: advice.Pool{
		Database: p.Database, User: p.User, Server: hostsOf(settings.Database), Size: settings.Size,
		SessionMode: settings.Mode == config.SessionMode,
	}}
	withStandbys := p.Snapshot()
	o.Present = advice.Present{
		Paused: condition.Paused, Hosts: o.Server, Open: snapshot.Idle + snapshot.Active, Dialing: snapshot.Dialing,
		Waiting: withStandbys.Waiting, OldestWait: withStandbys.OldestWait, Standstill: condition.Standstill, PinWaiters: condition.PinWaiters,
	}
	switch {
	case condition.AtDatabaseLimit:
		o.Present.AtLimit = "max_db_connections"
	case condition.AtUserLimit:
		o.Present.AtLimit = "max_user_connections"
	case condition.AtBudget:
		o.Present.AtLimit = "server_budget"
	}
	if condition.DialError != nil && pool.Now()-condition.DialFailedAt < stats.RefusalMemory {
		o.noteLogin(condition.DialError)
	}
	return o
}

func hostsOf(entry *config.Database) string {
	names := make([]string, len(entry.Hosts))
	for i, host := range entry.Hosts {
		names[i] = net.JoinHostPort(host.Name, strconv.Itoa(host.Port))
	}
	return strings.Join(names, ",")
}

func (o *observed) noteLogin(err error) {
	now := &o.Present
	switch {
	case err == nil:
		now.Login, now.LoginError = advice.LoginWorks, ""
		return
	case isUnreachable(err):
		now.Login = advice.LoginUnreachable
	case backend.Temporary(err):
		now.Login = advice.LoginNoRoom
	default:
		now.Login = advice.LoginRefused
	}
	now.LoginError = wordError(err)
}

func isUnreachable(err error) bool { return errors.As(err, new(pool.UnreachableError)) }

// wordError gives no more than a client would be told, since the rest of an error may be meant for the log alone.
func wordError(err error) string {
	if told, ok := errors.AsType[*proto.Error](err); ok {
		return told.Message
	}
	if errors.Is(err, context.DeadlineExceeded) || errors.Is(err, os.ErrDeadlineExceeded) {
		return "it does not answer"
	}
	return err.Error()
}

// loginKey is equal for pools that can reach a server, or fail to, together.
func (o *observed) loginKey() string {
	return o.Server + " " + o.source.Settings().Database.TargetSession.String()
}

// troubledAt is when the pool last had a sign that its server is down, or 0.
func (o *observed) troubledAt() pool.Instant {
	if isUnreachable(o.condition.DialError) {
		return max(o.condition.DialFailedAt, o.condition.LostAt)
	}
	if o.condition.DialError != nil {
		return 0
	}
	return o.condition.LostAt
}

// checkServers tries a login where a pool has lost its backends or failed to dial, and has no waiter to make it dial again.
// Without that, neither an outage nor its end would show until a client sends a query. With no clients it tries none, since
// a server that has gone to sleep closes its connections too, and the login would wake it.
func (v *Views) checkServers(pools []*observed) {
	var targets []diagnostics.Target
	var troubled []*observed
	for _, o := range pools {
		if o.troubledAt() == 0 || o.Present.Waiting > 0 || o.Present.Paused || !o.source.InUse() {
			continue
		}
		troubled = append(troubled, o)
		last := v.of.Checker.LatestLogin(o.loginKey())
		if last.AskedAt < o.troubledAt() || last.Err != nil {
			targets = append(targets, diagnostics.Target{Server: o.loginKey(), Pool: o.source})
		}
	}
	v.of.Checker.LogIn(targets)
	for _, o := range troubled {
		switch answer := v.of.Checker.LatestLogin(o.loginKey()); {
		case answer.AskedAt < o.troubledAt():
		case isUnreachable(answer.Err):
			o.noteLogin(answer.Err)
		case answer.Err == nil || !backend.Temporary(answer.Err):
			// A server that refuses one pool's login is up, and may admit the others.
			o.source.Backends.NoteReachable(answer.AskedAt)
			o.noteLogin(nil)
		}
	}
}

// askAboutLocks asks the servers of the pools that are stuck what their backends wait for.
func (v *Views) askAboutLocks(pools []*observed, clients *activity) {
	var targets []diagnostics.Target
	var stuck []*observed
	for _, o := range pools {
		if !o.Present.Stuck(o.Size) {
			continue
		}
		stuck = append(stuck, o)
		for _, h := range o.Present.Holders {
			targets = append(targets, diagnostics.Target{Server: h.Server, Pool: o.source})
		}
	}
	answers := v.of.Checker.Waits(targets)
	for _, o := range stuck {
		for i := range o.Present.Holders {
			h := &o.Present.Holders[i]
			o.noteWait(&h.Activity, answers[h.Server], clients)
		}
	}
}

func (o *observed) noteWait(holder *stats.Activity, answer diagnostics.Answer[*diagnostics.Waits], clients *activity) {
	switch {
	case holder.State != stats.DoingQuery:
	case clients.isFresh(answer):
		// For the pool as a whole a backend's wait counts even if it has gone on to another statement, as at a contended row.
		holder.WaitEvent = answer.Value.Session(holder.ServerPID).WaitEvent
		clients.fillWait(holder, answer)
	case isUnreachable(answer.Err) && clients.at-holder.StateAge < answer.AskedAt && o.Present.Standstill > answer.AnsweredAt-answer.AskedAt:
		// The server has answered neither its backends nor a new connection.
		o.noteLogin(answer.Err)
	case answer.Err != nil:
		o.Present.NotAsked = wordError(answer.Err)
	default:
		o.Present.NotAsked = "its answer is still to come"
	}
}
