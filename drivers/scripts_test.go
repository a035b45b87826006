//go:build drivers

package drivers

import "testing"

// tools is where the Makefile installs each language and its drivers.
const tools = "../.tools/"

// script is a program that makes its own assertions, and reports a failure by its exit status.
func script(program string, args ...string) func(*testing.T, route) {
	return func(t *testing.T, r route) {
		out, err := r.run(deadline(t), program, args...)
		must(t, err)
		t.Log(out)
	}
}

func node(file string) func(*testing.T, route) {
	return script("env", "NODE_PATH="+tools+"npm/node_modules", tools+"node/bin/node", "--test", "--test-timeout=60000", "--test-force-exit", "node/"+file)
}

func python(file string) func(*testing.T, route) {
	return script(tools+"python/bin/python", "-B", "-m", "pytest", "-p", "no:cacheprovider", "--quiet", "--tb=short", "python/"+file)
}

func TestNodePostgres(t *testing.T)     { bothWays(t, node("pg.test.js")) }
func TestNodePostgresJS(t *testing.T)   { bothWays(t, node("postgres.test.js")) }
func TestNodeKnex(t *testing.T)         { bothWays(t, node("knex.test.js")) }
func TestNodePrisma(t *testing.T)       { bothWays(t, node("prisma.test.js")) }
func TestPythonPsycopg(t *testing.T)    { bothWays(t, python("test_psycopg.py")) }
func TestPythonAsyncpg(t *testing.T)    { bothWays(t, python("test_asyncpg.py")) }
func TestPythonSQLAlchemy(t *testing.T) { bothWays(t, python("test_sqlalchemy.py")) }
func TestPHP(t *testing.T)              { bothWays(t, script(tools+"php/bin/php", "php/pdo.php")) }

func TestPythonDjango(t *testing.T) {
	bothWays(t, func(t *testing.T, r route) {
		if r.server.Major < 14 {
			t.Skip("Django refuses a PostgreSQL older than 14")
		}
		python("test_django.py")(t, r)
	})
}

func TestJava(t *testing.T) {
	bothWays(t, script(tools+"java/bin/java", "--class-path", tools+"pgjdbc/usr/share/java/postgresql.jar", "java/Pgjdbc.java"))
}
