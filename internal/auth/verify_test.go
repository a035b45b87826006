package auth

import (
	"net/netip"
	"testing"

	"pooler/internal/config"
)

func (d *door) verifies(password, from string) bool {
	claim := Claim{User: "ann", Password: password, Database: "pgbouncer", Addr: netip.MustParseAddr(from)}
	return d.Verify(d.t.Context(), claim, []string{"ann"})
}

func TestAClaimNeedsTheStoredPasswordEvenUnderTrust(t *testing.T) {
	for _, method := range append(passwordMethods(), config.AuthTrust, config.AuthAny) {
		for _, stored := range []string{"pencil", pencilHash(), pencilVerifier, ""} {
			d := doorFor(t, method, passwords{"ann": stored})
			for _, password := range []string{"pen", "pencil", "", pencilHash(), pencilVerifier, "pencil"} {
				if got := d.verifies(password, "192.0.2.1"); got != (password == "pencil" && stored != "") {
					t.Errorf("%v, stored %q, given %q: got %v", method, stored, password, got)
				}
			}
		}
	}
}

func TestAClaimFailsForAUserWhoIsNotAdmitted(t *testing.T) {
	d := doorFor(t, config.AuthSCRAM, passwords{"ann": "pencil"})
	if d.Verify(t.Context(), Claim{User: "ann", Password: "pencil"}, []string{"bob"}) {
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
	d := newDoor(t, config.Settings{AuthType: config.AuthHBA, AuthHBAFile: rules}, passwords{"ann": "pencil"})
	for from, want := range map[string]bool{"192.0.2.1": true, "192.0.2.2": false, "192.0.2.3": false, "192.0.2.4": false} {
		if got := d.verifies("pencil", from); got != want {
			t.Errorf("from %s: got %v", from, got)
		}
	}
	if doorFor(t, config.AuthCert, passwords{"ann": "pencil"}).verifies("pencil", "192.0.2.1") {
		t.Error("a password stood in for a certificate")
	}
}
