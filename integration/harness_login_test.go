package integration

import (
	"context"
	"crypto/rand"
	"errors"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// rolePassword is the first password of every role that newRole makes.
const rolePassword = "role-s3cret"

// newRole makes a role that the shared server asks to log in by trust, password, md5 or scram.
func (db *database) newRole(method string) string {
	db.t.Helper()
	name := method + "_" + strings.ToLower(rand.Text()[:8])
	encryption := "scram-sha-256"
	if method == "md5" {
		encryption = method
	}
	db.admin.exec("SET LOCAL password_encryption = '" + encryption + "'; " +
		"CREATE ROLE " + name + " LOGIN IN ROLE app, by_" + method + " PASSWORD '" + rolePassword + "'")
	return name
}

func (db *database) setPassword(role, password string) {
	db.t.Helper()
	db.admin.exec("ALTER ROLE " + role + " PASSWORD '" + password + "'")
}

// secretOf returns the md5 hash or SCRAM verifier that the server has stored.
func (db *database) secretOf(role string) string {
	db.t.Helper()
	return db.admin.value("SELECT rolpassword FROM pg_authid WHERE rolname = '" + role + "'")
}

func userLine(user, secret string) string { return `"` + user + `" "` + secret + `"` + "\n" }

// driverValue logs in with a driver and returns the first value of a query.
func driverValue(g target, password, sql string) (string, error) {
	ctx, cancel := context.WithTimeout(g.t.Context(), hangTimeout)
	defer cancel()
	conn, err := pgconn.Connect(ctx, g.url(password))
	if err != nil {
		return "", err
	}
	defer conn.Close(ctx)
	results, err := conn.Exec(ctx, sql).ReadAll()
	if err != nil {
		return "", err
	}
	return string(results[0].Rows[0][0]), nil
}

// login logs in with a password and runs a query. It returns the server's name for the user, or a SQLSTATE.
func login(g target, password string) string {
	g.t.Helper()
	user, err := driverValue(g, password, "SELECT session_user")
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok {
		return refusal.Code
	}
	must(g.t, err)
	return user
}

// refusalOf returns the error that ends a login or its first query.
func refusalOf(g target, password string) pgconn.PgError {
	g.t.Helper()
	_, err := driverValue(g, password, "SELECT 1")
	refusal, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		g.t.Fatalf("the login of %q was not refused with an error message: %v", g.user, err)
	}
	return *refusal
}

// connectWith logs the wire client in with a cleartext password.
func (g target) connectWith(password string) *client {
	g.t.Helper()
	c := g.answer(password)
	c.succeeds()
	return c
}

// answer sends a cleartext password when asked, and reads no further.
func (g target) answer(password string) *client {
	g.t.Helper()
	c := g.beginLogin()
	c.until('R')
	c.send(passwordMessage(password))
	return c
}

// reload puts a configuration in force.
func (p *pooler) reload(cfg config) {
	p.t.Helper()
	p.configure(cfg)
	p.console().exec("RELOAD")
}

// startWithConsole starts a pooler whose console the test can use, whichever method its other clients must use.
func (p *pooler) startWithConsole(cfg config) *pooler {
	p.t.Helper()
	p.start(nil).console()
	p.reload(cfg)
	return p
}

// reconnect returns once the next query is sure to need a new login to the server.
func (p *pooler) reconnect() {
	p.t.Helper()
	p.console().exec("RECONNECT")
	p.db.awaitBackends("true", 0)
}
