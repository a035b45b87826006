package topology

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"pooler/internal/config"
	"pooler/internal/server/backend"
	"pooler/internal/testlab/pgtest"
)

func connectAs(t *testing.T, server *pgtest.Server, user string) *backend.Conn {
	t.Helper()
	conn, err := backend.Dial(t.Context(), backend.Target{Host: server.Host, Port: server.Port, Database: "postgres", User: user})
	must(t, err)
	t.Cleanup(func() { conn.Close(time.Minute) })
	return conn
}

func roleSeenBy(t *testing.T, server *pgtest.Server, user string) role {
	t.Helper()
	conn := connectAs(t, server, user)
	must(t, overrideDefaults(t.Context(), conn))
	r, err := poll(t.Context(), conn, nil)
	must(t, err)
	return r
}

func TestTheRoleQueriesOnEachVersion(t *testing.T) {
	pgtest.OnEachVersion(t, pgtest.Options{}, func(t *testing.T, server *pgtest.Server) {
		must(t, server.Exec("postgres", "CREATE ROLE plain LOGIN; CREATE ROLE strict LOGIN"))
		t.Run("need no privilege", func(t *testing.T) {
			r := roleSeenBy(t, server, "plain")
			expect(t, r.kind, "primary")
			expect(t, []any{r.timeline, r.system != "", r.readOnlyPerLogin, r.refusal == ""}, "[1 true false true]")
		})
		t.Run("use no object of the search_path", func(t *testing.T) {
			must(t, server.Exec("postgres", pgtest.ShadowCatalog))
			conn := connectAs(t, server, "postgres")
			_, err := conn.Query(t.Context(), "SET search_path = "+pgtest.ShadowPath)
			must(t, err)
			_, err = conn.Query(t.Context(), "SELECT FROM pg_catalog.pg_settings WHERE name = 'port'")
			expect(t, err != nil && strings.Contains(err.Error(), "a shadow object ran"), "true")
			for _, sql := range []string{readOnlyQuery, recoveryQuery, pidQuery, sourceQuery, timelineQuery(server.Major)} {
				_, err = conn.Query(t.Context(), sql)
				must(t, err)
			}
		})
		t.Run("ignore a role's defaults", func(t *testing.T) {
			for _, setting := range []string{"default_transaction_isolation = serializable", "default_transaction_read_only = on", "exit_on_error = on"} {
				must(t, server.Exec("postgres", "ALTER ROLE strict SET "+setting))
			}
			r := roleSeenBy(t, server, "strict")
			expect(t, []any{r.kind, r.timeline, r.readOnlyPerLogin}, "[read-only primary 1 true]")
		})
		t.Run("do without revoked functions", func(t *testing.T) {
			must(t, server.Exec("postgres", "REVOKE EXECUTE ON FUNCTION pg_show_all_settings(), pg_is_in_recovery(), pg_backend_pid() FROM PUBLIC"))
			r := roleSeenBy(t, server, "strict")
			expect(t, []any{r.kind, r.timeline, r.readOnlyPerLogin}, "[read-only primary 1 true]")
			must(t, server.Exec("postgres", "REVOKE EXECUTE ON FUNCTION pg_control_system() FROM PUBLIC"))
			r = roleSeenBy(t, server, "plain")
			expect(t, []any{r.kind, r.timeline, strings.Contains(r.refusal, "permission denied for function pg_control_system")}, "[primary 0 true]")
		})
	})
}

func TestAStandbyIsRecognisedUnderAnyDefaults(t *testing.T) {
	primary, _ := startPostgres(t, pgtest.Options{})
	must(t, primary.Exec("postgres", `CREATE ROLE plain LOGIN; CREATE ROLE reader LOGIN; CREATE ROLE restricted LOGIN;
		ALTER DATABASE postgres SET default_transaction_isolation = serializable;
		ALTER ROLE reader SET default_transaction_read_only = on; ALTER ROLE restricted SET default_transaction_read_only = on;
		REVOKE EXECUTE ON FUNCTION pg_is_in_recovery() FROM PUBLIC; GRANT EXECUTE ON FUNCTION pg_is_in_recovery() TO reader`))
	standby, err := primary.Standby()
	if errors.Is(err, pgtest.ErrNotInstalled) {
		t.Skip("a standby needs PostgreSQL's own programs")
	}
	must(t, err)
	t.Cleanup(standby.Stop)
	for _, user := range []string{"plain", "reader", "restricted"} {
		expect(t, roleSeenBy(t, standby, user).kind, "standby")
	}
}

func TestARoleCheckEndsWhenTheServerFallsSilent(t *testing.T) {
	server, host := startPostgres(t, pgtest.Options{})
	f := newFixture(t)
	f.Configure(&config.Database{Hosts: []config.Host{host}, TargetSession: config.Primary}, &f.settings)
	_, _, err := f.Dial(t.Context(), func(context.Context, Endpoint) (*backend.Conn, error) {
		conn := connectAs(t, server, "postgres")
		// The server takes all that follows for the rest of this message.
		_, err := conn.Net.Write([]byte("Q\x00\x01\x00\x00"))
		return conn, err
	})
	expect(t, errors.Is(err, context.DeadlineExceeded), "true")
}
