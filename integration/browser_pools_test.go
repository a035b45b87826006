//go:build browser

package integration

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func TestTheBrowserCountsAndReachesSixtyPools(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		p, _ := b.withPools(60, table{"default_pool_size": 1})
		for i := range 60 {
			p.in(fmt.Sprint("t", i)).connect()
		}
		b.awaitText("#detail", "60 clients", "in 60 pools")

		b.typeInto("#search-text", "t9"+enterKey)
		b.awaitText("#scope", "Showing t9 / app")
		b.call(http.MethodPost, "/refresh", object{}, nil)
		b.awaitText("#pools", "t9 / app")
		equal(t, "pools listed", b.run(`return document.querySelectorAll("#pools .row").length`), "1")

		p.in("t59").connect().hold()
		p.enqueue(p.in("t59").connect(), "SELECT 1", 1)
		b.awaitText("#headline", "t59 / app")
		b.call(http.MethodPost, "/back", object{}, nil)
		b.awaitText("#scope", "Showing all 60 pools")
		b.assertQuietConsole()
	})
}

func TestTheBrowserPicksTheHighlightedPoolAlthoughAnotherAppears(t *testing.T) {
	inEachBrowser(t, func(_ *testing.T, b *browser) {
		p, _ := b.withPools(3, nil)
		p.in("t1").connect()
		p.in("t2").connect()
		b.awaitText("#scope", "2 pools")
		b.typeInto("#search-text", "t")
		b.awaitText(`[aria-selected="true"]`, "t1 / app")
		b.typeInto("#search-text", downKey)
		b.awaitText(`[aria-selected="true"]`, "t2 / app")

		p.in("t0").connect()
		b.awaitText("#scope", "3 pools")
		b.typeInto("#search-text", enterKey)
		b.awaitText("#scope", "Showing t2 / app")
	})
}

func TestTheBrowserShowsTheQueuesAgeInAStall(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		p, web := b.withPools(0, table{"default_pool_size": 1})
		p.with("application_name", "forgetful").connect().hold()
		p.enqueue(p.connect(), "SELECT 1", 1)
		b.awaitText("#headline", "Idle in transactions: app / app")
		b.awaitText("#detail", "forgetful", "Waiting: 1 client, for up to")
		b.awaitText("#plots", "Longest wait now")
		equal(t, "the page shows a mean wait", strings.Contains(b.text("#plots"), "Mean wait"), false)

		b.open("http://" + web.behindNginx("/"))
		b.awaitText("#headline", "app / app")
		equal(t, "a stranger sees a name", strings.Contains(b.text("body"), "forgetful"), false)
	})
}

func TestTheBrowserHeadlinesAPauseARefusalAndAStoppedServer(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		tone := func() string { return b.run(`return document.getElementById("verdict").className`) }
		p, _ := b.withPage(smallServer(t, 20), config{})
		c := p.connect()
		c.exec("SELECT 1")
		b.awaitText("#headline", "Serving clients")
		equal(t, "the tone", tone(), "good")

		p.console().exec("PAUSE app")
		b.awaitText("#headline", "Paused: app")
		equal(t, "the tone of a pause", tone(), "warn")
		p.console().exec("RESUME app")

		p.console().exec("DISABLE app")
		b.awaitText("#headline", "Refusing clients: app")
		p.console().exec("ENABLE app")

		must(t, p.db.server.Halt())
		t.Cleanup(func() { must(t, p.db.server.Resume()) })
		c.send(query("SELECT 1"))
		b.awaitText("#headline", "Server down: app")
		equal(t, "the tone of an outage", tone(), "bad")
		b.awaitText("#budgets", "down")
	})
}
