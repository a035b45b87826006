package drivers

import (
	"cmp"
	"errors"
	"path/filepath"
	"regexp"
	"strconv"
	"testing"

	"pooler/internal/testlab/pgtest"
)

const schema = `SET ROLE app;
	CREATE TYPE mood AS ENUM ('calm', 'busy');
	CREATE TABLE orders (id serial PRIMARY KEY, item int REFERENCES items, mood mood, note text);
	INSERT INTO orders (item, mood, note) SELECT id, 'calm', E'tab\there' FROM items;
	CREATE VIEW sold AS SELECT name FROM items JOIN orders ON item = items.id;
	CREATE FUNCTION twice(int) RETURNS int LANGUAGE sql AS 'SELECT 2 * $1';
	SELECT lo_from_bytea(4242, 'a large object')`

// Before PostgreSQL 11 a dump has this comment, which only a superuser can restore.
const noComment = "COMMENT ON EXTENSION plpgsql IS NULL"

// pg_dump empties search_path and prepares statements in SQL, and its workers share one snapshot.
func TestPgDump(t *testing.T) {
	pgDump, dumpErr := pgtest.Tool("pg_dump")
	pgRestore, restoreErr := pgtest.Tool("pg_restore")
	must(t, errors.Join(dumpErr, restoreErr))
	randomKeys := regexp.MustCompile(`(?m)^\\(un)?restrict .*`)
	bothWays(t, func(t *testing.T, r route) {
		ctx, database := deadline(t), r.url.Path[1:]
		dump := func(args ...string) (string, error) {
			text, err := r.run(ctx, pgDump, args...)
			return randomKeys.ReplaceAllString(text, ""), err
		}
		must(t, r.server.Exec(database, noComment+";"+schema))
		want, err := dump("--port", strconv.Itoa(r.server.Port))
		must(t, err)
		together(t, func(int) error {
			got, err := dump()
			return cmp.Or(err, expect(got, want))
		})

		archive, restored := filepath.Join(t.TempDir(), "archive"), database+"_restored"
		_, err = dump("--format=directory", "--jobs=2", "--file", archive)
		must(t, errors.Join(err, r.server.Exec(database, "CREATE DATABASE "+restored+" OWNER app"), r.server.Exec(restored, noComment)))
		_, err = r.run(ctx, pgRestore, "--jobs", strconv.Itoa(clients), "--dbname", restored, archive)
		must(t, err)
		got, err := dump(restored)
		must(t, cmp.Or(err, expect(got, want)))
	})
}
