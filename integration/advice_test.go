package integration

import (
	"encoding/json"
	"fmt"
	"math"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
)

func figure(t *testing.T, r row, column string) float64 {
	t.Helper()
	value, err := strconv.ParseFloat(r[column], 64)
	must(t, err)
	return value
}

func TestAdviceComesWithinAFifthOfTheArithmetic(t *testing.T) {
	t.Parallel()
	// The hold is long so that a busy machine's delays are small beside it.
	const rate, hold, seconds = 20, 500 * time.Millisecond, 13
	p := startPooler(t, config{"pooler": {"default_pool_size": 50}})
	clients := make(chan *pgconn.PgConn, 30)
	for range cap(clients) {
		conn, err := pgconn.Connect(t.Context(), p.url(""))
		must(t, err)
		defer conn.Close(t.Context())
		clients <- conn
	}
	equal(t, "before the load", p.showOne("ADVICE", "database", "app")["diagnosis"], "too_little_data")

	var load sync.WaitGroup
	for i := range rate * seconds {
		load.Add(1)
		time.AfterFunc(time.Duration(i)*time.Second/rate, func() {
			defer load.Done()
			conn := <-clients
			if err := conn.Exec(t.Context(), fmt.Sprintf("SELECT pg_sleep(%v)", hold.Seconds())).Close(); err != nil {
				t.Error(err)
			}
			clients <- conn
		})
	}
	load.Wait()

	got := p.showOne("ADVICE", "database", "app")
	t.Log(got)
	for column, want := range map[string]float64{"peak_rate": rate, "hold_ms": 500, "in_use": 10, "advised_size": 15} {
		if math.Abs(figure(t, got, column)-want) > want/5 {
			t.Errorf("%s is %s, want about %v", column, got[column], want)
		}
	}
	hasValues(t, got, row{"diagnosis": "too_big", "setting": "pool_size"})

	p.console().exec("SET server_cores = 1")
	hasValues(t, p.showOne("ADVICE", "database", "app"), row{"diagnosis": "server_overloaded", "advised_size": "3"})
	p.console().exec("SET server_cores = 0; SET server_budget = 8")
	eventually(t, "the size within a budget", "8", func() string {
		return p.showOne("ADVICE", "database", "app")["advised_size"]
	})
}

func TestHoldersShowWhoKeepsBackendsAndWhatForAlsoAfterTheyLeave(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	named := func(name string) *client { return p.with("application_name", name).connect() }
	clients := map[string]*client{"active": named("active"), "idle_in_transaction": named("idle_in_transaction"), "pinned": named("pinned")}
	p.db.closeGate()
	clients["active"].send(query(throughGate))
	clients["idle_in_transaction"].hold()
	clients["pinned"].exec(takeLock)
	p.db.awaitAtGate(1)

	for state, c := range clients {
		holder := func() row { return p.showOne("HOLDERS", "application_name", state) }
		eventually(t, state+" for a while", true, func() bool { return figure(t, holder(), state+"_seconds") > 0.1 })
		want := row{"database": "app", "user": "app", "addr": loopback, "active": "0", "idle_in_transaction": "0", "pinned": "0"}
		want[state] = "1"
		hasValues(t, holder(), want)

		c.vanish()
		eventually(t, state+" after leaving", "0", func() string { return holder()[state] })
		equal(t, "its time is remembered", figure(t, holder(), state+"_seconds") > 0.1, true)
	}
}

func TestPlanReadsTheBudgetFromALiveServer(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sharedServer)
	type report struct {
		MaxConnections   int    `json:"max_connections"`
		LimitedBy        string `json:"limited_by"`
		Reserved, Others int
		Budget           int
		Fits             bool
	}
	plan := func(args ...string) (got report) {
		cmd := command(t.Context(), executable, append([]string{"plan", "--json", "--app", "web=2x3"}, args...)...)
		cmd.Env = append(cmd.Env, "POOLER_URL="+db.direct().as("scram_user").url(scramPassword))
		output, err := cmd.Output()
		must(t, json.Unmarshal(output, &got))
		equal(t, "it succeeds", err == nil, got.Fits)
		return got
	}
	got := plan()
	equal(t, "max_connections", strconv.Itoa(got.MaxConnections), db.admin.value("SHOW max_connections"))
	equal(t, "reserved", got.Reserved, 3)
	equal(t, "it counts the test's own connection", got.Others > 0, true)
	equal(t, "budget", got.Budget, got.MaxConnections-got.Reserved-got.Others)

	db.admin.exec("ALTER DATABASE " + db.name + " CONNECTION LIMIT 5")
	want := report{MaxConnections: got.MaxConnections, Reserved: 3, LimitedBy: "database", Budget: 5}
	equal(t, "within the database's limit", plan("--others", "0"), want)

	output, err := command(t.Context(), executable, "plan", "--app", "web=1", "--url", db.direct().as("scram_user").url("wrong")).CombinedOutput()
	equal(t, "a wrong password fails", err != nil, true)
	contains(t, string(output), "password authentication failed")
}
