package auth

import (
	"net/netip"
	"testing"

	"pooler/internal/config"
)

func (fx *fixture) verifies(password, from string) bool {
	claim := Claim{User: "ann", Password: password, Database: "pgbouncer", Addr: netip.MustParseAddr(from)}
	return fx.Verify(fx.t.Context(), claim, []string{"ann"})
}

func TestAClaimNeedsTheStoredPasswordEvenUnderTrust(t *testing.T) {
	for _, method := range append(passwordMethods(), config.AuthTrust, config.AuthAny) {
		for _, stored := range []string{"pencil", pencilHash(), pencilVerifier, ""} {
			fx := fixtureFor(t, method, passwords{"ann": stored})
			for _, password := range []string{"pen", "pencil", "", pencilHash(), pencilVerifier, "pencil"} {
				if got := fx.verifies(password, "192.0.2.1"); got != (password == "pencil" && stored != "") {
					t.Errorf("%v, stored %q, given %q: got %v", method, stored, password, got)
				}
			}
		}
	}
}

func TestAClaimFailsForAUserWhoIsNotAdmitted(t *testing.T) {
	fx := fixtureFor(t, config.AuthSCRAM, passwords{"ann": "pencil"})
	if fx.Verify(t.Context(), Claim{User: "ann", Password: "pencil"}, []string{"bob"}) {
		t.Error("ann got in")
	}
}

func TestAClaimIsNoWayAroundTheHBARules(t *testing.T) {
	rules := write(t, `
host    pgbouncer ann 192.0.2.1/32 scram-sha-256
host    pgbouncer ann 192.0.2.2/32 reject
hostssl pgbouncer ann 192.0.2.3/32 scram-sha-256
host    app       ann 192.0.2.4/32 scram-sha-256
`)
	fx := newFixture(t, config.Settings{AuthType: config.AuthHBA, AuthHBAFile: rules}, passwords{"ann": "pencil"})
	for from, want := range map[string]bool{"192.0.2.1": true, "192.0.2.2": false, "192.0.2.3": false, "192.0.2.4": false} {
		if got := fx.verifies("pencil", from); got != want {
			t.Errorf("from %s: got %v", from, got)
		}
	}
	if fixtureFor(t, config.AuthCert, passwords{"ann": "pencil"}).verifies("pencil", "192.0.2.1") {
		t.Error("a password stood in for a certificate")
	}
}
