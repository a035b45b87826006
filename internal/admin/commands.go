package admin

import (
	"context"
	"slices"
	"strings"

	"pooler/internal/proto"
)

// A command is one row of the table that parsing, access control and SHOW HELP all read.
type command struct {
	name  string // name is the command's keywords.
	takes syntax
	needs Access
	help  string // help is empty for commands that only drivers send.
	action
}

// An action either shows rows or does something. Its header is known without running it.
type action struct {
	header []cell
	rows   func(Pooler) rows
	do     func(ctx context.Context, c *Console, a arguments) error
	tag    func(arguments) string // tag makes the command tag. If it is nil, the tag is the first keyword.
}

func commands(counters counterSet) []command {
	return slices.Concat(showCommands(counters), driverCommands(), controlCommands())
}

func showCommands(counters counterSet) []command {
	none := syntax{parse: noArguments}
	return []command{
		{"SHOW HELP", none, StatsAccess, "list the commands", action{do: showHelp}},
		{"SHOW POOLS", none, StatsAccess, "connections of each user and database", show(Pooler.Pools, poolColumns)},
		{"SHOW CLIENTS", none, StatsAccess, "client connections", show(clients, socketColumns)},
		{"SHOW SERVERS", none, StatsAccess, "server connections", show(servers, socketColumns)},
		{"SHOW SOCKETS", none, StatsAccess, "all connections and their buffers", show(sockets, bufferColumns)},
		{"SHOW ACTIVE_SOCKETS", none, StatsAccess, "connections with buffered bytes", show(activeSockets, bufferColumns)},
		{"SHOW FDS", none, AdminAccess, "file descriptors of sockets", show(descriptors, descriptorColumns)},
		{"SHOW ACTIVITY", none, StatsAccess, "clients that run, wait or hold, with their statements and blockers", show(Pooler.Activity, activityColumns)},
		{"SHOW QUERIES", none, StatsAccess, "what each statement has cost, the heaviest of late first", show(Pooler.Queries, queryColumns)},
		{"SHOW PINS", none, StatsAccess, "clients that keep a server connection, and why", show(Pooler.Pins, pinColumns)},
		{"SHOW STATEFUL", none, StatsAccess, "functions and tables that change a connection's state, and why", show(Pooler.Stateful, statefulColumns)},
		{"SHOW BUDGET", none, StatsAccess, "connections that each server has left, and who holds them", show(Pooler.FreshBudgets, budgetColumns)},
		{"SHOW HOSTS", none, StatsAccess, "each host's role, health, lag and share of reads", show(Pooler.Hosts, hostColumns)},
		{"SHOW READS", none, StatsAccess, "why reads have stayed on the primary", show(Pooler.PrimaryReads, readColumns)},
		{"SHOW HOLDERS", none, StatsAccess, "who holds server connections, now and lately", show(Pooler.Holders, holderColumns)},
		{"SHOW APPLICATIONS", none, StatsAccess, "each application's share of its pool, wait and shed requests", show(Pooler.Applications, applicationColumns)},
		{"SHOW ADVICE", none, StatsAccess, "what is wrong, and how big each pool should be", show(Pooler.Advice, adviceColumns)},
		{"SHOW STATS", none, StatsAccess, "totals and averages of each database", show(Pooler.Traffic, counters.trafficColumns)},
		{"SHOW STATS_TOTALS", none, StatsAccess, "totals of each database", show(Pooler.Traffic, counters.totalColumns)},
		{"SHOW STATS_AVERAGES", none, StatsAccess, "averages of each database", show(Pooler.Traffic, counters.averageColumns)},
		{"SHOW TOTALS", none, StatsAccess, "totals and averages over all databases", list("name", numeric("value", 0), counters.grandTotals)},
		{"SHOW DATABASES", none, StatsAccess, "databases and their limits", show(Pooler.Databases, databaseColumns)},
		{"SHOW USERS", none, StatsAccess, "users and their limits", show(Pooler.Users, userColumns)},
		{"SHOW PEERS", none, StatsAccess, "poolers that cancel requests are forwarded to", show(Pooler.Peers, peerColumns)},
		{"SHOW PEER_POOLS", none, StatsAccess, "cancel requests on their way to each peer", show(Pooler.Peers, peerPoolColumns)},
		{"SHOW DNS_HOSTS", none, StatsAccess, "host names in the DNS cache", show(Pooler.DNSHosts, dnsHostColumns)},
		{"SHOW DNS_ZONES", none, StatsAccess, "DNS zones being watched", show(Pooler.DNSZones, dnsZoneColumns)},
		{"SHOW LISTS", none, StatsAccess, "how many there are of each thing", list("list", integer("items", 0), lists)},
		{"SHOW MEM", none, StatsAccess, "memory in use", show(memory, memoryColumns)},
		{"SHOW STATE", none, StatsAccess, "whether the pooler is paused or suspended", list("key", text("value", ""), runState)},
		{"SHOW CONFIG", none, StatsAccess, "settings in force", show(Pooler.Settings, settingColumns)},
		{"SHOW VERSION", none, StatsAccess, "the pooler's version", constant(text("version", Version()))},
	}
}

func controlCommands() []command {
	var (
		none  = syntax{parse: noArguments}
		anyDB = syntax{"[database]", optionalDatabase}
		oneDB = syntax{"database", requiredDatabase}
	)
	return []command{
		{"SET", syntax{"name = value", assignment}, AdminAccess, "change a setting until the next reload", action{do: set, tag: setTag}},
		{"RELOAD", none, AdminAccess, "read the configuration again", action{do: reload}},
		{
			"PAUSE", syntax{"[database] [TIMEOUT seconds]", pauseArguments}, AdminAccess,
			"hold new work and wait for server connections to close; resume if the time runs out", action{do: pause},
		},
		{"SUSPEND", none, AdminAccess, "stop taking requests from clients", action{do: suspend}},
		{"RESUME", anyDB, AdminAccess, "end a PAUSE, SUSPEND or KILL", immediate(Pooler.Resume)},
		{"DISABLE", oneDB, AdminAccess, "refuse new clients", immediate(Pooler.Disable)},
		{"ENABLE", oneDB, AdminAccess, "accept new clients again", immediate(Pooler.Enable)},
		{"RECONNECT", anyDB, AdminAccess, "close each server connection once it is free", immediate(Pooler.Reconnect)},
		{"WAIT_CLOSE", anyDB, AdminAccess, "wait for outdated server connections to close", action{do: waitClose}},
		{"KILL", anyDB, AdminAccess, "drop all connections and pause", blocking(Pooler.Kill)},
		{"KILL_CLIENT", syntax{"id", clientID}, AdminAccess, "drop one client", action{do: killClient}},
		{"KILL_USER", syntax{"user", requiredUser}, AdminAccess, "drop a user's clients", blocking(Pooler.KillUser)},
		{"CANCEL_CLIENT", syntax{"id", clientID}, AdminAccess, "cancel one client's query", action{do: cancelClient}},
		{"SHUTDOWN", none, AdminAccess, "exit now", action{do: shutdownNow}},
		{"SHUTDOWN WAIT_FOR_SERVERS", none, AdminAccess, "exit once every server connection is free", shutdown(ShutdownWaitForServers)},
		{"SHUTDOWN WAIT_FOR_CLIENTS", none, AdminAccess, "exit once every client has left", shutdown(ShutdownWaitForClients)},
		{"SHUTDOWN DRAIN", none, AdminAccess, "close each client between transactions, then exit", shutdown(ShutdownDrain)},
	}
}

func (c *command) verb() string {
	verb, _, _ := strings.Cut(c.name, " ")
	return verb
}

func (c *command) usage() string {
	return strings.TrimSpace(c.name + " " + c.takes.usage)
}

// controls reports whether the command acts on the pooler.
func (c *command) controls() bool { return c.needs == AdminAccess && c.do != nil }

// match returns the words after the command's keywords, if they begin with those.
func (c *command) match(words []string) (rest []string, ok bool) {
	for keyword := range strings.FieldsSeq(c.name) {
		// PgBouncer takes SELECT for SHOW.
		if len(words) == 0 || !strings.EqualFold(words[0], keyword) && (keyword != "SHOW" || !strings.EqualFold(words[0], "SELECT")) {
			return nil, false
		}
		words = words[1:]
	}
	return words, true
}

func (c *command) authorize(access Access) error {
	switch {
	case access >= c.needs:
		return nil
	case c.needs == AdminAccess:
		return refuse("admin access needed").WithHint("%s is for the users in admin_users.", c.name)
	default:
		return proto.Errorf(proto.InsufficientPrivilege, "console access needed").
			WithHint("%s is for the users in stats_users or admin_users.", c.name)
	}
}
