// Havepg succeeds if the tests will find a PostgreSQL, so that the Makefile knows when to install one.
package main

import (
	"log"

	"pooler/internal/testlab/pgtest"
)

func main() {
	log.SetFlags(0)
	if _, err := pgtest.Tool("pgbench"); err != nil {
		log.Fatal(err)
	}
}
