package admin

import (
	"context"

	"pooler/internal/proto"
)

// driverCommands are the statements that drivers and their pools send by themselves. None reaches the pooler.
func driverCommands() []command {
	none, anything := syntax{parse: noArguments}, syntax{parse: ignoreArguments}
	ping := constant(integer("?column?", 1))
	ping.tag = tagged("SELECT 1")
	table := []command{
		{"SELECT 1", none, StatsAccess, "", ping},
		{"SHOW TRANSACTION ISOLATION LEVEL", none, StatsAccess, "", constant(text("transaction_isolation", "read committed"))},
		{"BEGIN", anything, StatsAccess, "", action{do: begin}},
		{"START TRANSACTION", anything, StatsAccess, "", action{do: begin, tag: tagged("START TRANSACTION")}},
		{"COMMIT", none, StatsAccess, "", action{do: commit}},
		{"ROLLBACK", none, StatsAccess, "", action{do: rollback}},
		{"DISCARD ALL", none, StatsAccess, "", action{do: deallocateAll, tag: tagged("DISCARD ALL")}},
		{"DEALLOCATE ALL", none, StatsAccess, "", action{do: deallocateAll, tag: tagged("DEALLOCATE ALL")}},
		// A pooler in front of this console sends these two to pass on its client's startup parameters.
		{"SET TRANSACTION ISOLATION LEVEL", anything, StatsAccess, "", action{do: ignoreSet}},
		{"SELECT ARRAY[pg_catalog.set_config(", anything, StatsAccess, "", action{do: ignoreSet, tag: tagged("SET")}},
		{"DEALLOCATE", syntax{parse: oneName}, StatsAccess, "", action{do: deallocate}},
	}
	for _, fixed := range []cell{
		text("client_encoding", "UTF-8"),
		text("default_transaction_isolation", "read committed"),
		text("standard_conforming_strings", "on"),
		text("datestyle", "ISO"),
		text("timezone", "GMT"),
	} {
		table = append(table, command{"SHOW " + fixed.name, none, StatsAccess, "", constant(fixed)})
	}
	for _, name := range []string{
		"application_name", "bytea_output", "client_encoding", "client_min_messages", "datestyle",
		"default_transaction_isolation", "default_transaction_read_only", "extra_float_digits", "intervalstyle",
		"lock_timeout", "search_path", "standard_conforming_strings", "statement_timeout", "timezone",
		"CHARACTERISTICS AS TRANSACTION", "NAMES", "TIME ZONE",
	} {
		for _, verb := range []string{"SET ", "SET SESSION "} {
			table = append(table, command{verb + name, anything, StatsAccess, "", action{do: ignoreSet}})
		}
	}
	return table
}

func tagged(tag string) func(arguments) string {
	return func(arguments) string { return tag }
}

func ignoreSet(_ context.Context, c *Console, _ arguments) error {
	c.wire.QueueBytes(proto.AppendNotice(nil, "SET ignored"))
	return nil
}

// A txBlock runs from BEGIN to its end. It only keeps portals open and reports the status that drivers expect:
// commands take effect at once, and an error aborts nothing.
type txBlock struct {
	acted bool // acted is set once a command in the block has acted on the pooler.
}

func begin(_ context.Context, c *Console, _ arguments) error {
	if c.txBlock == nil {
		c.txBlock = new(txBlock)
	}
	return nil
}

func commit(_ context.Context, c *Console, _ arguments) error {
	c.txBlock = nil
	return nil
}

func rollback(_ context.Context, c *Console, _ arguments) error {
	if c.txBlock != nil && c.txBlock.acted {
		c.wire.QueueBytes(proto.AppendNotice(nil, "ROLLBACK does not undo console commands"))
	}
	c.txBlock = nil
	return nil
}

func deallocateAll(_ context.Context, c *Console, _ arguments) error {
	clear(c.statements)
	return nil
}

func deallocate(_ context.Context, c *Console, a arguments) error {
	_, err := c.statement(a.target)
	delete(c.statements, a.target)
	return err
}
