package admin

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// A command is one row of the table that parsing, access control and SHOW HELP all read.
type command struct {
	name     string // its keywords; the first is the command tag
	argument string // what an optional last word names, or empty if it takes none
	needs    Access
	help     string
	run      action
}

// An action queues a command's result, all but the tag.
type action func(ctx context.Context, c *console, argument string) error

func commands() []command {
	return []command{
		{"SHOW HELP", "", StatsAccess, "list the commands", showHelp},
		{"SHOW POOLS", "", StatsAccess, "connections of each user and database", show(Pooler.Pools, poolColumns)},
		{"SHOW CLIENTS", "", StatsAccess, "client connections", show(Pooler.Clients, socketColumns("C"))},
		{"SHOW SERVERS", "", StatsAccess, "server connections", show(Pooler.Servers, socketColumns("S"))},
		{"SHOW PINS", "", StatsAccess, "clients that keep a server connection, and why", show(Pooler.Pins, pinColumns)},
		{"SHOW STATS", "", StatsAccess, "totals and averages of each database", show(Pooler.Traffic, trafficColumns)},
		{"SHOW DATABASES", "", StatsAccess, "databases and their limits", show(Pooler.Databases, databaseColumns)},
		{"SHOW CONFIG", "", StatsAccess, "settings in force", show(Pooler.Settings, settingColumns)},
		{"SHOW VERSION", "", StatsAccess, "the pooler's version", show(versions, versionColumns)},
		{"PAUSE", "database", AdminAccess, "hold new work and wait for server connections to close", pause},
		{"RESUME", "database", AdminAccess, "end a pause", onDatabase(Pooler.Resume)},
		{"RECONNECT", "database", AdminAccess, "close each server connection once it is free", onDatabase(Pooler.Reconnect)},
		{"RELOAD", "", AdminAccess, "read the configuration again", reload},
		{"SHUTDOWN", "", AdminAccess, "exit now", shutdownNow},
		{"SHUTDOWN WAIT_FOR_SERVERS", "", AdminAccess, "exit once every server connection is free", shutdown(ShutdownWaitForServers)},
		{"SHUTDOWN WAIT_FOR_CLIENTS", "", AdminAccess, "exit once every client has left", shutdown(ShutdownWaitForClients)},
	}
}

func (c *command) tag() string {
	tag, _, _ := strings.Cut(c.name, " ")
	return tag
}

func (c *command) usage() string {
	if c.argument == "" {
		return c.name
	}
	return c.name + " [" + c.argument + "]"
}

// match reports whether the words are a use of this command.
func (c *command) match(words []string) (argument string, ok bool) {
	keywords := strings.Fields(c.name)
	if c.argument != "" && len(words) == len(keywords)+1 {
		words, argument = words[:len(keywords)], words[len(keywords)]
	}
	return argument, slices.EqualFunc(words, keywords, strings.EqualFold)
}

func (c *command) authorize(access Access) error {
	switch {
	case access >= c.needs:
		return nil
	case c.needs == AdminAccess:
		return proto.Errorf(proto.InsufficientPrivilege, "admin access needed").
			WithHint("%s is for the users in admin_users.", c.name)
	default:
		return proto.Errorf(proto.InsufficientPrivilege, "console access needed").
			WithHint("%s is for the users in stats_users or admin_users.", c.name)
	}
}

// showHelp answers with a notice and no rows, as PgBouncer does.
func showHelp(_ context.Context, c *console, _ string) error {
	var detail strings.Builder
	for _, command := range c.commands {
		fmt.Fprintf(&detail, "\n\t%-27s%s", command.usage(), command.help)
	}
	c.wire.Queue(&pgproto3.NoticeResponse{
		Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000",
		Message: "Console usage", Detail: detail.String(),
	})
	return nil
}

func pause(ctx context.Context, c *console, database string) error {
	return withCode(proto.NotInPrerequisiteState, c.pooler.Pause(ctx, database))
}

func onDatabase(do func(Pooler, string) error) action {
	return func(_ context.Context, c *console, database string) error {
		return withCode(proto.NotInPrerequisiteState, do(c.pooler, database))
	}
}

func reload(_ context.Context, c *console, _ string) error {
	if err := c.pooler.Reload(); err != nil {
		return withCode(proto.ConfigFileError, fmt.Errorf("RELOAD failed: %w", err))
	}
	return nil
}

func shutdown(mode ShutdownMode) action {
	return func(_ context.Context, c *console, _ string) error {
		c.pooler.Shutdown(mode)
		return nil
	}
}

// shutdownNow never answers: scripts take the end of the connection as the sign that the pooler is gone.
func shutdownNow(ctx context.Context, c *console, _ string) error {
	c.pooler.Shutdown(ShutdownImmediate)
	<-ctx.Done()
	return context.Cause(ctx)
}
