//go:build linux

package main

import (
	"context"
	"fmt"
	"slices"
)

// schema describes a database. Each is made when the first workload needs it.
type schema struct {
	functions, tables int
	accounts          bool // accounts adds pgbench's tables to the generated ones.
}

func (s schema) database() string {
	switch {
	case s == schema{}:
		return database
	case s.accounts:
		return fmt.Sprint("accounts_", s.functions)
	}
	return fmt.Sprint("catalog_", s.functions)
}

// generatedSchema takes the numbers of tables and functions. Every table has a default, and one in ten has a trigger and
// a view. The functions have about 450 bytes each and call each other in chains of five. One chain in fifty ends in
// set_tenant. It commits often, because a transaction has room for only so many locks.
const generatedSchema = `DO $do$ DECLARE tables int = %d; functions int = %d; BEGIN
	SET check_function_bodies = off;
	CREATE TABLE beat AS SELECT 0 AS n;
	CREATE FUNCTION set_tenant(id int) RETURNS text LANGUAGE sql AS $$SELECT set_config('app.tenant', id::text, false)$$;
	CREATE FUNCTION touch() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN NEW.changed = now(); RETURN NEW; END$$;
	FOR i IN 0 .. tables - 1 LOOP
		EXECUTE format('CREATE TABLE table_%%s (id int, tenant int, amount bigint, changed timestamptz DEFAULT now())', i);
		IF i %% 10 = 0 THEN
			EXECUTE format('CREATE TRIGGER touch BEFORE UPDATE ON table_%%1$s FOR EACH ROW EXECUTE FUNCTION touch();
				CREATE VIEW view_%%1$s AS SELECT tenant, sum(amount) FROM table_%%1$s GROUP BY tenant', i);
			COMMIT;
		END IF;
	END LOOP;
	FOR i IN 1 .. functions - 2 LOOP
		EXECUTE format($f$CREATE FUNCTION function_%%1$s(wanted int) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  total bigint;
BEGIN
  -- Add up the tenant's amounts, and refuse a negative balance.
  SELECT coalesce(sum(amount), 0) INTO total FROM table_%%2$s WHERE tenant = wanted AND changed < now();
  IF total < 0 THEN
    RAISE EXCEPTION 'the balance of tenant %%%% is negative', wanted USING ERRCODE = 'check_violation';
  END IF;
  UPDATE table_%%2$s SET amount = total WHERE id = wanted;
  PERFORM %%3$s(wanted);
  RETURN total;
END $$ $f$, i, i %% tables, CASE WHEN i %% 250 = 1 THEN 'set_tenant' WHEN i %% 5 = 1 THEN 'abs' ELSE 'function_' || i - 1 END);
		IF i %% 100 = 0 THEN
			COMMIT;
		END IF;
	END LOOP;
END $do$`

// create makes the schema's database, unless that exists.
func (h *harness) create(ctx context.Context, s schema) error {
	if slices.Contains(h.schemas, s) {
		return nil
	}
	h.schemas = append(h.schemas, s)
	name := s.database()
	if name == database {
		return h.fillAccounts(ctx, name)
	}
	if err := h.server.Exec(database, "CREATE DATABASE "+name); err != nil {
		return err
	}
	for _, sql := range []string{fmt.Sprintf(generatedSchema, s.tables, s.functions), "VACUUM ANALYZE"} {
		if err := h.server.Exec(name, sql); err != nil {
			return err
		}
	}
	if s.accounts {
		return h.fillAccounts(ctx, name)
	}
	// catalogCost reads the server's time from its log.
	return h.server.Exec(name, "ALTER DATABASE "+name+" SET log_min_duration_statement = 0")
}
