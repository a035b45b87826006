package metrics

import (
	"pooler/internal/observe/stats"
)

// kind is a metric's type, under Prometheus's name for it.
type kind string

const (
	gauge     kind = "gauge"
	counter   kind = "counter"
	histogram kind = "histogram"
)

// A metric is declared once, for scrapes and for the reference page.
type metric struct {
	name, help string
	kind       kind
	labels     []string
	write      func(*snapshot, series)
}

type section struct {
	title   string
	metrics []metric
}

func catalog() []section {
	return []section{
		{"Health", healthMetrics()},
		{"Pools", poolMetrics()}, {"Traffic", trafficMetrics()}, {"Time", timeMetrics()}, {"Prepared statements", statementMetrics()},
		{"Applications", applicationMetrics()}, {"Pins", pinMetrics()}, {"Clients and errors", clientMetrics()}, {"Budget", budgetMetrics()},
		{"Hosts", hostMetrics()},
	}
}

func poolMetrics() []metric {
	return []metric{
		poolStates("pool_client_connections", "Client connections, by state: `active` or `waiting`.", func(p *stats.Pool) map[string]int {
			return map[string]int{"active": p.ClientsActive, "waiting": p.ClientsWaiting}
		}),
		poolStates("pool_server_connections",
			"Server connections, by state: `active`, `active_cancel`, `being_canceled`, `idle`, `used`, `tested` or `login`.",
			func(p *stats.Pool) map[string]int {
				return map[string]int{
					"active": p.ServersActive, "active_cancel": p.ServersActiveCancel, "being_canceled": p.ServersBeingCanceled,
					"idle": p.ServersIdle, "used": p.ServersUsed, "tested": p.ServersTested, "login": p.ServersLogin,
				}
			}),
		poolStates("pool_cancel_requests", "Cancel requests under way, by state: `active` or `waiting`.", func(p *stats.Pool) map[string]int {
			return map[string]int{"active": p.CancelsActive, "waiting": p.CancelsWaiting}
		}),
		poolGauge("pool_max_wait_seconds", "How long the oldest waiting client has waited.", maximum,
			func(p *stats.Pool) float64 { return p.MaxWait.Seconds() }),
		poolGauge("pool_size_connections", "The pool's size. 0 is no limit.", sum, func(p *stats.Pool) float64 { return float64(p.Size) }),
		{
			"pool_held_seconds_total", "Time that the pool's clients held server connections. Its rate is the mean number held.",
			counter, []string{"database", "user"}, func(s *snapshot, out series) {
				for key, held := range s.held {
					out.value(held, key.database, key.user)
				}
			},
		},
	}
}

func trafficMetrics() []metric {
	return []metric{
		count("client_logins_total", "Successful client logins.", func(u *stats.Usage) uint64 { return u.Logins }),
		count("server_assignments_total", "Times a client was given a server connection.", func(u *stats.Usage) uint64 { return u.Assignments }),
		count("transactions_total", "Transactions finished.", func(u *stats.Usage) uint64 { return u.Transactions }),
		count("queries_total", "Queries finished.", func(u *stats.Usage) uint64 { return u.Queries }),
		count("pipelined_requests_total", "Requests sent to a server together with other clients'.", func(u *stats.Usage) uint64 { return u.Pipelined }),
		count("received_bytes_total", "Bytes received from clients.", func(u *stats.Usage) uint64 { return u.Received }),
		count("sent_bytes_total", "Bytes sent to clients.", func(u *stats.Usage) uint64 { return u.Sent }),
	}
}

func timeMetrics() []metric {
	wait := func(u *stats.Usage) uint64 { return u.WaitTime }
	query := func(u *stats.Usage) uint64 { return u.QueryTime }
	transaction := func(u *stats.Usage) uint64 { return u.TransactionTime }
	return []metric{
		durations("wait_duration_seconds", "Each wait for a server connection that ended in getting one; 0 if one was free.", wait,
			func(u *stats.Usage) [stats.Buckets]uint64 { return u.Waits }),
		durations("query_duration_seconds", "Each query, or batch of pipelined queries, from when it had a server connection.", query,
			func(u *stats.Usage) [stats.Buckets]uint64 { return u.QueryTimes }),
		durations("transaction_duration_seconds", "Each transaction, with its idle time.", transaction,
			func(u *stats.Usage) [stats.Buckets]uint64 { return u.TransactionTimes }),
		elapsed("wait_seconds_total", "Time that clients waited for a server connection.", wait),
		elapsed("query_seconds_total", "Time spent in queries.", query),
		elapsed("transaction_seconds_total", "Time spent in transactions, busy or idle.", transaction),
		{
			"held_seconds_total", "Time that clients held server connections, by state: `active`, `idle_in_transaction` or `pinned`. " +
				"Its rate is the mean number held.", counter, []string{"database", "state"}, func(s *snapshot, out series) {
				for database, u := range s.usage {
					out.value(seconds(u.ActiveTime), database, "active")
					out.value(seconds(u.IdleTime), database, "idle_in_transaction")
					out.value(seconds(u.PinnedTime), database, "pinned")
				}
			},
		},
	}
}

func statementMetrics() []metric {
	return []metric{
		count("client_parses_total", "Named statements prepared by clients.", func(u *stats.Usage) uint64 { return u.ClientParses }),
		count("server_parses_total", "Named statements prepared on servers.", func(u *stats.Usage) uint64 { return u.ServerParses }),
		count("binds_total", "Executions of named statements.", func(u *stats.Usage) uint64 { return u.Binds }),
		count("prepared_statement_hits_total", "Executions whose server connection had the statement already.",
			func(u *stats.Usage) uint64 { return u.Hits }),
		count("prepared_statement_misses_total", "Times a statement had to be prepared again before it could be used.",
			func(u *stats.Usage) uint64 { return u.Misses }),
	}
}

func pinMetrics() []metric {
	return []metric{
		pinGauge("pinned_connections", "Server connections that clients keep, as in SHOW PINS.", sum, func(*stats.Pin) float64 { return 1 }),
		pinGauge("pin_max_age_seconds", "The age of the oldest pin.", maximum, func(p *stats.Pin) float64 { return p.Age.Seconds() }),
	}
}

func clientMetrics() []metric {
	return []metric{
		overall("client_connections", "Clients that count against `max_client_conn`.", gauge, func(s *snapshot) uint64 { return uint64(s.Clients) }),
		overall("max_client_connections", "The setting `max_client_conn`.", gauge, func(s *snapshot) uint64 { return uint64(s.MaxClients) }),
		overall("client_login_failures_total", "Connections refused before or during authentication, or for their database or a limit.", counter,
			func(s *snapshot) uint64 { return s.LoginFailures }),
		overall("server_login_failures_total", "Failed attempts to open a server connection.", counter,
			func(s *snapshot) uint64 { return s.ServerLoginFailures }),
		countByKey("client_errors_total", "Clients refused or disconnected with an error", "cause", stats.Causes(),
			func(s *snapshot) map[stats.Cause]uint64 { return s.Errors }),
		countByKey("timeouts_total", "Clients that a timeout has ended", "setting", stats.Timeouts(),
			func(s *snapshot) map[string]uint64 { return s.Timeouts }),
	}
}

func budgetMetrics() []metric {
	return []metric{
		budgetGauge("budget_allowed_connections", "What this pooler may hold.", func(b *stats.Budget) (int, bool) { return b.Allowed, true }),
		budgetGauge("budget_used_connections", "What it holds.", func(b *stats.Budget) (int, bool) { return b.Ours, true }),
		budgetGauge("budget_demand_connections", "What it would hold without a budget.", func(b *stats.Budget) (int, bool) {
			demand := b.Helpers
			for _, p := range b.Pools {
				demand += p.Demand
			}
			return demand, true
		}),
		budgetGauge("budget_ceiling_connections", "The server's `max_connections`, if it tells.",
			func(b *stats.Budget) (int, bool) { return b.Ceiling, !b.Measured.IsZero() }),
		budgetGauge("budget_others_connections", "What others held when the server was last measured.",
			func(b *stats.Budget) (int, bool) { return b.Others, !b.Measured.IsZero() }),
		budgetGauge("fleet_members", "Poolers that share the budget, in a fleet. 0 while this one has no lease.",
			func(b *stats.Budget) (int, bool) { return b.Members, b.Fleet != "" }),
	}
}
