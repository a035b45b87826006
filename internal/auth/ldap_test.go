package auth

import (
	"fmt"
	"reflect"
	"testing"

	"pooler/internal/config"
	"pooler/internal/testlab/ldaptest"
)

func TestLDAPNeedsNoEntryAndItsPasswordOpensTheServer(t *testing.T) {
	directory := ldaptest.Start(t, passwords{"ann": "pencil"})
	options := fmt.Sprintf(`ldapurl="%s/%s?uid?sub"`, directory.URL(), ldaptest.BaseDN)
	server := doorFor(t, config.AuthSCRAM, passwords{"ann": pencilVerifier})
	for _, d := range []*door{
		newDoor(t, config.Settings{AuthType: config.AuthLDAP, AuthLDAPOptions: options}, nil),
		newDoor(t, config.Settings{AuthType: config.AuthHBA, AuthHBAFile: write(t, "local all all ldap "+options)}, passwords{"ann": pencilHash()}),
	} {
		d.Lookup = brokenLookup
		credential := d.Stored("ann").Or(d.mustLogIn("pencil"))
		must(t, server.answer(credential.Responder("ann", Channel{})))
		for _, wrong := range [][2]string{{"ann", "pen"}, {"ann", ""}, {"bob", "pencil"}} {
			d.User = wrong[0]
			if _, err := d.logIn(wrong[1]); !reflect.DeepEqual(replyOf(err), failure("LDAP", d.User)) {
				t.Errorf("%q: got %v", wrong, err)
			}
		}
	}
}
