//go:build browser

package integration

import (
	"fmt"
	"maps"
	"strings"
	"testing"
)

// withPage starts a pooler whose console user has the password pencil, and opens its page.
func (b *browser) withPage(db *database, cfg config) (*pooler, site) {
	b.t.Helper()
	web, p := newSite(b.t), newPooler(db)
	p.write(authFile, `"app" ""`+"\n"+`"postgres" "pencil"`)
	settings := table{"http_addr": web.address}
	maps.Copy(settings, cfg["pooler"])
	cfg["pooler"] = settings
	p.start(cfg)
	b.open("http://" + web.address)
	return p, web
}

// withPools is withPage for the pools app, t0, t1 and so on, which all lead to one new database.
func (b *browser) withPools(n int, settings table) (*pooler, site) {
	b.t.Helper()
	cfg := config{"pooler": settings}
	for i := range n {
		cfg[fmt.Sprint("databases.t", i)] = table{}
	}
	return b.withPage(newDatabase(b.t, sharedServer), cfg)
}

func TestTheBrowserKeepsNamesAndStatementsAsText(t *testing.T) {
	const markup = `<img src=x onerror=alert(1)></b><script>alert(2)</script>`
	inEachBrowser(t, func(t *testing.T, b *browser) {
		p, _ := b.withPools(0, nil)
		b.awaitText("#pools", "No client has connected yet.")
		p.with("application_name", markup).connect().exec("SELECT pg_advisory_lock(7)")
		b.awaitText("#pins", "advisory", markup)
		b.awaitText("#holders", markup)
		b.awaitText("#budgets", "max_connections is")
		b.awaitText("#detail", "1 client on 1 server connection, in 1 pool.")

		c := p.connect()
		eventually(t, "the statement is in Queries", true, func() bool {
			c.exec(`SELECT 1 AS "` + markup + `"`)
			return strings.Contains(b.text("#queries"), markup)
		})
		equal(t, "elements made of names", b.run(`return document.querySelectorAll("main img, main script").length`), "0")
		equal(t, "plots", b.run(`return document.querySelectorAll("canvas").length`), "4")
		b.assertQuietConsole()
	})
}

func TestTheBrowserListsFirstWhoHoldsNow(t *testing.T) {
	inEachBrowser(t, func(_ *testing.T, b *browser) {
		p, _ := b.withPools(0, nil)
		for _, name := range strings.Split("abcdefghi", "") {
			p.with("application_name", name).connect().exec("SELECT pg_sleep(0.01)")
		}
		b.awaitText("#holders", "holds none")
		p.with("application_name", "forgetful").connect().hold()
		b.awaitText("#holders .row", "forgetful", "1 idle in transaction")
	})
}

func TestTheBrowserCallsNobodyPinnedInSessionMode(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		p, _ := b.withPools(0, table{"pool_mode": "session"})
		p.connect().exec("SELECT 1")
		b.awaitText("#holders", "holds 1", "idle in session mode")
		b.awaitText("#pins", "No client is pinned. In session mode")
		equal(t, "Holders says pinned", strings.Contains(b.text("#holders"), "pinned"), false)
	})
}

func TestTheBrowserSaysThatSelectedTextFreezesACard(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		sign := func() string {
			return b.run(`return getComputedStyle(document.getElementById("pools"), "::before").content`)
		}
		p, _ := b.withPools(0, nil)
		p.connect()
		b.awaitText("#pools", "1 client ·")
		b.run(`getSelection().selectAllChildren(document.querySelector("#pools b"))`)
		p.connect()
		b.awaitText("#detail", "2 clients")
		contains(t, b.text("#pools"), "1 client ·")
		contains(t, sign(), "Not updating")

		b.run(`getSelection().removeAllRanges()`)
		b.awaitText("#pools", "2 clients")
		equal(t, "the sign", sign(), "none")
	})
}

// misplacedCharacters returns the characters of an element that are drawn left of the one before, Hebrew aside.
const misplacedCharacters = `
	const texts = document.createTreeWalker(document.querySelector(arguments[0]), NodeFilter.SHOW_TEXT);
	let misplaced = "", previous;
	while (texts.nextNode()) {
		texts.currentNode.data.split("").forEach((character, i) => {
			if (/[\s\p{Script=Hebrew}]/u.test(character)) return;
			const range = new Range();
			range.setStart(texts.currentNode, i);
			range.setEnd(texts.currentNode, i + 1);
			const box = range.getBoundingClientRect();
			if (box.width === 0) return;
			if (box.top < previous?.bottom - 5 && box.left < previous.left) misplaced += character;
			previous = box;
		});
	}
	return misplaced`

func TestTheBrowserKeepsRightToLeftNamesFromReorderingText(t *testing.T) {
	const database, user = "חנות", "דנה 12\u202eab"
	inEachBrowser(t, func(t *testing.T, b *browser) {
		db := newDatabase(t, sharedServer)
		role := `"` + user + `"`
		db.admin.exec("CREATE ROLE " + role + " LOGIN")
		t.Cleanup(func() { must(t, sharedServer.Exec("postgres", "DROP ROLE "+role)) })
		p, _ := b.withPage(db, config{`databases."` + database + `"`: {"user": user, "pool_size": 1}})
		p.in(database).connect().hold()
		p.enqueue(p.in(database).connect(), "SELECT 1", 1)
		for _, part := range []string{"#headline", "#pools", "#advice"} {
			b.awaitText(part, database+` / דנה 12\u202eab`)
		}
		for _, part := range []string{"#verdict", "#pools", "#advice", "#holders", "#applications", "#hosts"} {
			equal(t, "misplaced in "+part, b.run(misplacedCharacters, part), "")
		}
	})
}

// watchTimeLabels moves every history so that it ends on a full minute, which puts a label at the plots' right edge.
// It records by how many pixels each label passes that edge.
const watchTimeLabels = `
	const { json } = Response.prototype;
	Response.prototype.json = async function () {
		const status = await json.call(this);
		status.history.times = status.history.times.map((_, i, all) => 6000 - (all.length - 1 - i));
		return status;
	};
	const { fillText } = CanvasRenderingContext2D.prototype;
	CanvasRenderingContext2D.prototype.fillText = function (text, x, y) {
		const excess = x + this.measureText(text).width / 2 - this.canvas.width;
		if (text.includes(":") && excess > -20) document.body.dataset.excess = excess;
		fillText.call(this, text, x, y);
	}`

func TestTheBrowserClipsNothingInANarrowWindow(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		b.resize(360, 800)
		p, _ := b.withPools(0, nil)
		p.with("application_name", strings.Repeat("w", 63)).connect().hold()
		b.awaitText("#holders", "www")
		b.run(watchTimeLabels)
		eventually(t, "a label at the edge is whole", "true", func() string { return b.run(`return document.body.dataset.excess <= 0`) })
		equal(t, "the page scrolls sideways", b.run(`return document.documentElement.scrollWidth > innerWidth`), "false")
	})
}

// useDarkColours applies the style sheet's dark colours, since WebDriver cannot change the browser's preference.
const useDarkColours = `
	const rules = [...document.styleSheets].flatMap(sheet => [...sheet.cssRules]);
	rules.find(rule => rule.conditionText?.includes("dark")).media.mediaText = "all"`

func TestTheBrowserFindsThePageAccessible(t *testing.T) {
	inEachBrowser(t, func(_ *testing.T, b *browser) {
		p, web := b.withPools(1, table{"default_pool_size": 2})
		p.in("t0").connect().exec("SELECT 1")
		p.with("application_name", "billing").connect().exec("SELECT pg_advisory_lock(7)")
		p.connect().hold()
		p.enqueue(p.connect(), "SELECT 1", 1)
		b.awaitText("#headline", "app / app")
		b.assertAccessible()

		b.typeInto("#search-text", "app")
		b.awaitText("#search-results", "t0 / app")
		b.assertAccessible()
		b.run(useDarkColours)
		b.assertAccessible()

		b.open("http://" + web.behindNginx("/"))
		b.awaitText("#holders", "Log in")
		b.assertAccessible()
	})
}

func TestTheBrowserWorksBehindNginx(t *testing.T) {
	inEachBrowser(t, func(t *testing.T, b *browser) {
		p, web := b.withPools(1, nil)
		p.connect()
		holder := p.in("t0").with("application_name", "billing").connect()
		holder.hold()
		for _, prefix := range []string{"/", "/tools/pooler/"} {
			address := web.behindNginx(prefix)
			b.open("http://" + address + prefix)
			b.awaitText("#pools", "t0 / app", "1 in use")
			b.awaitText("#queries", "Log in")
			equal(t, "a stranger sees a name", strings.Contains(b.text("body"), "billing"), false)

			b.typeInto("#search-text", "t0"+enterKey)
			b.awaitText("#scope", "Showing t0 / app")
			login := b.run(`return document.querySelector("#holders a").href`)
			b.open(strings.Replace(login, "//", "//postgres:pencil@", 1))
			b.awaitText("#holders", "billing")
			contains(t, b.text("#scope"), "Showing t0 / app")
			equal(t, "the path after the login", b.run(`return location.pathname`), prefix)
		}
		b.assertQuietConsole()
	})
}
