// Haveslapd succeeds if the tests will find an LDAP server, so that the Makefile knows when to install one.
package main

import (
	"log"

	"pooler/internal/testlab/ldaptest"
)

func main() {
	log.SetFlags(0)
	if _, err := ldaptest.Program(); err != nil {
		log.Fatal(err)
	}
}
