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
	server := fixtureFor(t, config.AuthSCRAM, passwords{"ann": pencilVerifier})
	for _, fx := range []*fixture{
		newFixture(t, config.Settings{AuthType: config.AuthLDAP, AuthLDAPOptions: options}, nil),
		newFixture(t, config.Settings{AuthType: config.AuthHBA, AuthHBAFile: write(t, "local all all ldap "+options)}, passwords{"ann": pencilHash()}),
	} {
		fx.Lookup = brokenLookup
		credential := fx.Stored("ann").Or(fx.mustLogIn("pencil"))
		must(t, server.answer(credential.Responder("ann", Channel{})))
		for _, wrong := range [][2]string{{"ann", "pen"}, {"ann", ""}, {"bob", "pencil"}} {
			fx.User = wrong[0]
			if _, err := fx.logIn(wrong[1]); !reflect.DeepEqual(replyOf(err), failure("LDAP", fx.User)) {
				t.Errorf("%q: got %v", wrong, err)
			}
		}
	}
}
