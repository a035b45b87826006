package web

import (
	"fmt"
	"net/url"
	"testing"
	"time"

	"pooler/internal/observe/stats"
)

// manyPools has n pools named t0, t1 and so on, each with one client that waits.
func manyPools(n int) *fakePooler {
	pooler := &fakePooler{}
	for i := range n {
		pooler.pools = append(pooler.pools, stats.Pool{Database: fmt.Sprint("t", i), User: "app", ClientsWaiting: 1, ServersActive: 2})
	}
	return pooler
}

func TestTotalsCoverThePoolsThatAreNotListed(t *testing.T) {
	pooler := manyPools(60)
	pooler.pools[59].MaxWait = 8 * time.Second
	body := statusOf(t, pooler.site(), "")
	equal(t, "totals", body.Totals, totals{Pools: 60, Clients: 60, Busy: 120, Waiting: 60, MaxWait: 8})
	equal(t, "the first pool", body.Pools.Rows[0].Database, "t59")
}

func TestTheHeadlineIsTheWorstSeverityAndThenTheLongestWait(t *testing.T) {
	pooler := manyPools(60)
	for _, p := range pooler.pools {
		pooler.advice = append(pooler.advice, stats.Advice{Database: p.Database, User: p.User, Severity: stats.Degraded})
	}
	pooler.advice[0].Severity = stats.Fine
	pooler.advice[1].MaxWait = time.Minute
	pooler.advice[58].Severity = stats.Failing
	pooler.advice[58].MaxWait = 6 * time.Second
	pooler.advice[59] = stats.Advice{Database: "t59", User: "app", Severity: stats.Failing, Cause: "Nothing moves.", Names: "billing"}
	pooler.advice[59].MaxWait = 8 * time.Second
	pooler.advice = append(pooler.advice, stats.Advice{Database: stats.AllOthers, User: stats.AllOthers, Severity: stats.Failing})

	for _, parameters := range []string{"", "?only=" + poolID("t0", "app")} {
		body := statusOf(t, pooler.site(), parameters)
		equal(t, "the pool and the cause", []string{body.Headline.Database, body.Headline.Cause}, []string{"t59", "Nothing moves."})
		equal(t, "other pools", body.Headline.OtherPools, 58)
		equal(t, "names", body.Clients.AdviceNames[body.Headline.ID], "billing")
	}
}

func TestAdviceAboutThePastMakesNoHeadline(t *testing.T) {
	pooler := &fakePooler{advice: []stats.Advice{{Diagnosis: stats.TooSmall}}}
	equal(t, "headline", statusOf(t, pooler.site(), "").Headline, nil)
}

func TestEachOfFiveThousandPoolsIsFoundByItsName(t *testing.T) {
	pooler := manyPools(5000)
	for i := range 2 * maxRows {
		pooler.pools = append(pooler.pools, stats.Pool{Database: "t7", User: fmt.Sprint("app", i), ClientsWaiting: 9})
	}
	site := pooler.site()
	search := func(text string) list[pool] {
		return decode[list[pool]](t, remoteVisitor().get(site, "/pools.json?search="+url.QueryEscape(text)))
	}
	for _, text := range []string{"", "app"} {
		found := search(text)
		equal(t, "total and rows", []int{found.Total, len(found.Rows)}, []int{len(pooler.pools), maxRows})
	}
	for text, database := range map[string]string{"t4999": "t4999", "T1": "t1", "t7 / app": "t7", "t7/app": "t7"} {
		equal(t, "the first match of "+text, search(text).Rows[0].ID, poolID(database, "app"))
	}
	equal(t, "no match", search("\xff%"), list[pool]{Rows: []pool{}})
}

func TestOnePoolsListsHaveOnlyItsRows(t *testing.T) {
	pooler := manyPools(60)
	pooler.databases = []stats.Database{{Name: "t59", ForceUser: "app"}}
	pooler.pools[59].Mode = "session"
	pooler.holders = []stats.Holder{{Database: "t1", User: "app"}, {Database: "t59", User: "ann", Pinned: 1}}
	pooler.advice = []stats.Advice{{Database: "t1", User: "app"}, {Database: "t59", User: stats.AllOthers}, {Database: "t59", User: "app"}}
	id := poolID("t59", "app")

	body := statusOf(t, pooler.site(), "?only="+id)
	equal(t, "the pool", []string{body.Only.ID, body.History.Pool, body.Pools.Rows[0].ID}, []string{id, id, id})
	equal(t, "pools, advice, holders and queries",
		[]int{body.Pools.Total, body.Advice.Total, body.Clients.Holders.Total, body.Clients.Queries.Total}, []int{1, 2, 1, 0})
	equal(t, "the holder is in session mode", body.Clients.Holders.Rows[0].SessionMode, true)
	equal(t, "pools in the totals", body.Totals.Pools, 60)

	body = statusOf(t, pooler.site(), "?only=gone")
	equal(t, "an unknown pool narrows the lists", body.Only != nil || body.Pools.Total != 60, false)
}

func TestWhoHoldsNowComesFirst(t *testing.T) {
	pooler := &fakePooler{holders: []stats.Holder{
		{ApplicationName: "past", ActiveTime: time.Hour},
		{ApplicationName: "busy", Active: 9, Idle: 1, Longest: time.Millisecond, ActiveTime: time.Minute},
		{ApplicationName: "slow", Active: 1, Longest: time.Minute},
		{ApplicationName: "idle", Idle: 1, Longest: 2 * time.Second},
	}}
	names := convert(statusOf(t, pooler.site(), "").Clients.Holders.Rows, func(h holder) string { return h.Application })
	equal(t, "order", names, []string{"idle", "slow", "busy", "past"})
}

func TestQueriesKeepEveryDigitOfTheirFingerprint(t *testing.T) {
	equal(t, "queries", statusOf(t, new(fakePooler).site(), "").Clients.Queries.Rows,
		[]query{{Database: "shop", Fingerprint: "8000000000000001", Statement: "secret-sql", Calls: 3, P99: 1}})
}

func TestABudgetIsDownIfNoDatabaseReachesItsServer(t *testing.T) {
	for otherHealth, down := range map[string]bool{stats.HostDown: true, stats.HostUp: false} {
		pooler := &fakePooler{hosts: []stats.Host{{Name: "db", Port: 5432, Health: stats.HostDown}, {Name: "db", Port: 5432, Health: otherHealth}}}
		equal(t, "down while the other database's host is "+otherHealth, statusOf(t, pooler.site(), "").Budgets[0].Down, down)
	}
}
