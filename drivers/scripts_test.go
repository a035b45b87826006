//go:build drivers

package drivers

import "testing"

// tools is where the Makefile installs each language and its drivers.
const tools = "../.tools/"

// script runs a program that asserts for itself.
func script(t *testing.T, program string, args ...string) {
	bothWays(t, func(t *testing.T, r route) {
		out, err := r.run(deadline(t), program, args...)
		must(t, err)
		t.Log(out)
	})
}

func node(t *testing.T, file string) {
	script(t, "env", "NODE_PATH="+tools+"npm/node_modules", tools+"node/bin/node", "--test", "--test-timeout=30000", "--test-force-exit", "node/"+file)
}

func python(t *testing.T, file string) {
	script(t, tools+"python/bin/python", "-B", "-m", "pytest", "-p", "no:cacheprovider", "--quiet", "--tb=short", "python/"+file)
}

func TestNodePostgres(t *testing.T)     { node(t, "pg.test.js") }
func TestNodePostgresJS(t *testing.T)   { node(t, "postgres.test.js") }
func TestNodeKnex(t *testing.T)         { node(t, "knex.test.js") }
func TestNodePrisma(t *testing.T)       { node(t, "prisma.test.js") }
func TestPythonPsycopg(t *testing.T)    { python(t, "test_psycopg.py") }
func TestPythonAsyncpg(t *testing.T)    { python(t, "test_asyncpg.py") }
func TestPythonSQLAlchemy(t *testing.T) { python(t, "test_sqlalchemy.py") }
func TestPythonDjango(t *testing.T)     { python(t, "test_django.py") }

func TestJavaPgjdbc(t *testing.T) {
	script(t, tools+"java/bin/java", "--class-path", tools+"pgjdbc/usr/share/java/postgresql.jar", "java/Pgjdbc.java")
}

func TestPHPPDO(t *testing.T) { script(t, tools+"php/bin/php", "php/pdo.php") }
