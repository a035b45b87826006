package integration

import (
	"fmt"
	"strconv"
	"testing"
)

const invoices = `
	CREATE TABLE invoices AS SELECT n::text AS tenant FROM generate_series(0, 39) n, generate_series(1, 3);
	ALTER TABLE invoices ENABLE ROW LEVEL SECURITY, FORCE ROW LEVEL SECURITY;
	CREATE POLICY own ON invoices USING (tenant = current_setting('app.tenant', true))`

func TestFortyTenantsOnTwentyBackendsReadNoForeignRow(t *testing.T) {
	const (
		tenants, rounds = 40, 40
		read            = "SELECT coalesce(string_agg(tenant, ' '), '') FROM invoices"
	)
	each(t, map[string]table{
		"defaults":  {"default_pool_size": 20},
		"pipelined": {"default_pool_size": 2, "pipeline_depth": 16},
	}, func(t *testing.T, settings table) {
		p := startWithCode(t, settings, invoices)
		clients, stranger := make([]*client, tenants), p.connect()
		p.db.closeGate()
		for i := range clients {
			clients[i] = p.connect()
			clients[i].batch(parse("enter", "SELECT set_tenant($1)"))
		}
		for _, c := range clients {
			c.send(query(throughGate))
		}
		p.db.awaitAtGate(settings["default_pool_size"].(int))
		p.db.openGate()
		for _, c := range clients {
			c.succeeds()
		}
		for round := range rounds {
			// The clients change tenants in every other round.
			tenantOf := func(i int) string { return strconv.Itoa((i + round/2) % tenants) }
			if round%2 == 0 {
				for i, c := range clients {
					c.send([][]message{
						{query("SELECT set_tenant('" + tenantOf(i) + "')")},
						{oneShot("SELECT set_tenant($1)", tenantOf(i)), syncMessage()},
						{run("enter", tenantOf(i)), syncMessage()},
					}[i%3]...)
				}
				for _, c := range clients {
					c.succeeds()
				}
			}
			for _, c := range clients {
				c.send(query(read))
			}
			equal(t, "the rows of a client with no tenant", stranger.value(read), "")
			for i, c := range clients {
				equal(t, "the rows", c.succeeds().value(), fmt.Sprintf("%s %[1]s %[1]s", tenantOf(i)))
			}
		}
		p.awaitNoPin()
	})
}
