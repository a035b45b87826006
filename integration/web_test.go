package integration

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"
)

// site is a pooler's http_addr.
type site struct {
	t       *testing.T
	address string
	// With a login, a request looks as if it came through a reverse proxy.
	user, password string
}

func newSite(t *testing.T) site {
	return site{t: t, address: target{host: loopback, port: freePort(t)}.address()}
}

func (s site) from(user, password string) site { s.user, s.password = user, password; return s }

func (s site) get(path string) (status int, body string) {
	s.t.Helper()
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+s.address+path, nil)
	must(s.t, err)
	if s.user != "" {
		request.Header.Set("X-Forwarded-For", "192.0.2.1")
		request.SetBasicAuth(s.user, s.password)
	}
	response, err := http.DefaultClient.Do(request)
	must(s.t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	must(s.t, err)
	return response.StatusCode, string(text)
}

func (s site) code(path string) int {
	s.t.Helper()
	status, _ := s.get(path)
	return status
}

func (s site) shows(part string) bool {
	s.t.Helper()
	_, body := s.get("/status.json")
	return strings.Contains(body, part)
}

func TestReadinessFailsInEveryKindOfShutdown(t *testing.T) {
	each(t, map[string]string{"clients": "WAIT_FOR_CLIENTS", "servers": "WAIT_FOR_SERVERS", "drain": "DRAIN"}, func(t *testing.T, mode string) {
		web := newSite(t)
		p := startPooler(t, config{"pooler": {"http_addr": web.address}})
		p.connect().hold()
		equal(t, "/readyz while running", web.code("/readyz"), http.StatusOK)
		p.console().send(query("SHUTDOWN " + mode))
		eventually(t, "/readyz", http.StatusServiceUnavailable, func() int { return web.code("/readyz") })
		equal(t, "/healthz", web.code("/healthz"), http.StatusOK)
	})
}

func TestReadinessHoldsThroughATakeover(t *testing.T) {
	t.Parallel()
	web, old := newSite(t), newPooler(newDatabase(t, sharedServer))
	cfg := config{"pooler": {"http_addr": web.address, "unix_socket_dir": old.dir}}
	busy := old.start(cfg).connect()
	busy.hold()
	equal(t, "the old process answers", web.shows(`"busy":1`), true)

	old.takeOver(cfg).as("other").connect()
	eventually(t, "the new process, which alone has that client, answers", true, func() bool { return web.shows(`"other"`) })
	old.signal(syscall.SIGTERM)
	old.awaitLog("got SIGTERM")
	equal(t, "/readyz while the old process stops", web.code("/readyz"), http.StatusOK)
	busy.exec("COMMIT")
	busy.vanish()
	eventually(t, "the old process has gone", true, func() bool {
		equal(t, "/readyz", web.code("/readyz"), http.StatusOK)
		return old.hasExited()
	})
}

func TestARemoteVisitorNeedsAConsoleUsersPasswordEvenUnderTrust(t *testing.T) {
	t.Parallel()
	web, p := newSite(t), newPooler(newDatabase(t, sharedServer))
	p.write(authFile, `"app" "apple"`+"\n"+`"watcher" "pencil"`+"\n"+`"postgres" ""`)
	p.start(config{"pooler": {"http_addr": web.address, "stats_users": "watcher"}})
	p.with("application_name", "billing").connect().hold()
	equal(t, "named on loopback", web.shows("billing"), true)
	equal(t, "named to a stats user", web.from("watcher", "pencil").shows("billing"), true)
	for user, password := range map[string]string{"watcher": "not-pencil", "postgres": "", "app": "apple"} {
		equal(t, "named to "+user, web.from(user, password).shows("billing"), false)
	}
	equal(t, "a stranger sees the pool", web.from("nobody", "").shows(`"busy":1`), true)
	p.awaitLog("a login to the status page failed")
	equal(t, "a password is logged", p.hasLogged("pencil"), false)

	p.write(authFile, `"watcher" "pen"`)
	p.console().exec("RELOAD")
	eventually(t, "the new password works", true, func() bool { return web.from("watcher", "pen").shows("billing") })
	equal(t, "the old password works", web.from("watcher", "pencil").shows("billing"), false)
}
