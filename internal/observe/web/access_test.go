package web

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestClientsAreNamedOnlyToThisMachineOrAConsoleUser(t *testing.T) {
	const here = "127.0.0.1:1"
	site := new(fakePooler).site()
	for v, named := range map[visitor]bool{
		{from: here, host: "127.0.0.1:9127"}:                       true,
		{from: here, host: "LocalHost"}:                            true,
		{from: "[::1]:1", host: "[::1]:9127"}:                      true,
		{from: here, host: "rebound.example:9127"}:                 false,
		{from: here, host: "localhost.example"}:                    false,
		{from: here, host: "127.0.0.1.example"}:                    false,
		{from: here, host: ""}:                                     false,
		{from: here, host: "localhost", header: "X-Forwarded-For"}: false,
		{from: here, host: "localhost", header: "Forwarded"}:       false,
		{from: here, host: "localhost", header: "X-Real-IP"}:       false,
		{from: here, host: "localhost", header: "Via"}:             false,
		{from: "192.0.2.1:1", host: "localhost"}:                   false,
		{from: "", host: "localhost"}:                              false,
		remoteVisitor():                                            false,
		remoteVisitor().knowing("pen"):                             false,
		remoteVisitor().knowing("pencil"):                          true,
	} {
		body := v.get(site, "/status.json").Body.String()
		equal(t, fmt.Sprintf("%+v sees names", v), strings.Contains(body, "secret"), named)
		equal(t, fmt.Sprintf("%+v sees the budget", v), strings.Contains(body, `"allowed":78`), true)
	}
}

func TestLoginAsksForThePasswordAndThenLeadsBack(t *testing.T) {
	site := new(fakePooler).site()
	for _, password := range []string{"", "pen"} {
		answer := remoteVisitor().knowing(password).get(site, "/login")
		equal(t, "status", answer.Code, http.StatusUnauthorized)
		equal(t, "asks", strings.HasPrefix(answer.Header().Get("WWW-Authenticate"), "Basic "), true)
	}
	equal(t, "location", remoteVisitor().knowing("pencil").get(site, "/login").Header().Get("Location"), "./")
}

func TestOnlyFailedLoginsAreRateLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pooler := &fakePooler{}
		site, ann := pooler.site(), remoteVisitor().knowing("pencil")
		for range 100 {
			equal(t, "the right password", ann.get(site, "/login").Code, http.StatusSeeOther)
		}
		pooler.checks = 0
		for range 100 {
			remoteVisitor().knowing("pen").get(site, "/status.json")
		}
		equal(t, "a lucky guess beyond the rate limit", ann.get(site, "/login").Code, http.StatusTooManyRequests)
		equal(t, "checks", pooler.checks, loginBurst)
		time.Sleep(loginInterval)
		equal(t, "a moment later", ann.get(site, "/login").Code, http.StatusSeeOther)
	})
}

func TestManyAddressesCannotGuessWithoutBound(t *testing.T) {
	for pattern, want := range map[string]int{"[2001:db8::%x]:1": loginBurst, "[2001:db8:%x::1]:1": loginBuckets * loginBurst} {
		synctest.Test(t, func(t *testing.T) {
			pooler := &fakePooler{}
			site := pooler.site()
			for i := range 4000 {
				visitor{from: fmt.Sprintf(pattern, i+2), password: "pen"}.get(site, "/login")
			}
			equal(t, "checks from "+pattern, pooler.checks, want)
		})
	}
}

func TestVisitorsShareOneReadingASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		pooler := &fakePooler{}
		site := pooler.site()
		for range 30 {
			remoteVisitor().get(site, "/status.json")
			time.Sleep(time.Second / 10)
		}
		equal(t, "readings in three seconds", pooler.reads, 3)
	})
}
