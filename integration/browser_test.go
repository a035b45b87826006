//go:build browser

package integration

import (
	"cmp"
	"context"
	"html"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"
)

// render returns the page as Chromium has it after a few polls. Anything on its console fails the test.
func render(t *testing.T, url string) string {
	t.Helper()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
		"--disable-component-update", "--disable-sync", "--user-data-dir=" + t.TempDir(),
		"--host-resolver-rules=MAP pooler.test " + loopback + ", MAP * ~NOTFOUND, EXCLUDE " + loopback, "--no-proxy-server",
		"--enable-logging=stderr", "--virtual-time-budget=2500", "--dump-dom", url,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // or it refuses to start
	}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var log strings.Builder
	browser := command(ctx, cmp.Or(os.Getenv("CHROMIUM"), "chromium"), args...)
	browser.Stderr = &log
	page, err := browser.Output()
	must(t, err)
	equal(t, "the browser's console", regexp.MustCompile(`.*:CONSOLE.*`).FindString(log.String()), "")
	return string(page)
}

func TestTheBrowserShowsAStarvedPoolAndKeepsNamesAsText(t *testing.T) {
	const hostile = `<img src=x onerror=alert(1)></b><script>alert(2)</script>`
	web, p := newSite(t), newPooler(newDatabase(t, sharedServer))
	p.write(authFile, `"app" ""`+"\n"+`"postgres" "pencil"`)
	p.start(config{"pooler": {"http_addr": web.address, "default_pool_size": 2}})
	contains(t, render(t, "http://"+web.address), "No client has connected yet.")

	p.with("application_name", hostile).connect().exec("SELECT pg_advisory_lock(7)")
	p.connect().hold()
	p.enqueue(p.connect(), "SELECT 1", 1)
	eventually(t, "the waiter is in the status", true, func() bool { return web.shows(`"waiting":1`) })
	page := render(t, "http://"+web.address)
	contains(t, page, "1 client waiting for a backend", "2 in use", "advisory", "max_connections is", html.EscapeString(hostile))
	equal(t, "plots", strings.Count(page, "<canvas"), 4)

	remote := strings.Replace(web.address, loopback, "pooler.test", 1)
	page = render(t, "http://"+remote)
	contains(t, page, "1 client waiting for a backend", `<a href="login">`)
	equal(t, "a stranger sees a name", strings.Contains(page, "onerror"), false)
	contains(t, render(t, "http://postgres:pencil@"+remote+"/login"), html.EscapeString(hostile))
}
