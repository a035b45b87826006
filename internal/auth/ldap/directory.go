package ldap

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	goldap "github.com/go-ldap/ldap/v3"
)

// ErrDenied means a wrong user or password. Any other error means that the directory could not be asked.
var ErrDenied = errors.New("LDAP denied the login")

const placeholder = "$username"

// Directory is one set of LDAP options. It is safe for concurrent use.
type Directory struct {
	servers         []endpoint
	ldaps, startTLS bool

	prefix, suffix string // These surround the user's name in a simple bind.

	filter                       string // filter is set only in search+bind mode.
	baseDN, bindDN, bindPassword string
	scope                        int
}

// Check returns nil if password is user's.
func (d *Directory) Check(ctx context.Context, user, password string) error {
	if user == "" || password == "" || !utf8.ValidString(user) {
		return ErrDenied
	}
	conn, err := d.connect(ctx)
	if err != nil {
		return err
	}
	defer conn.close()
	defer conn.closeOnCancel(ctx)()

	if d.filter == "" {
		err = bind(conn, d.prefix+goldap.EscapeDN(user)+d.suffix, password)
	} else {
		err = d.searchAndBind(conn, user, password)
	}
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("waiting for LDAP: %w", ctx.Err())
	}
	return err
}

func (d *Directory) filterFor(user string) string {
	return strings.ReplaceAll(d.filter, placeholder, goldap.EscapeFilter(user))
}

func (d *Directory) searchAndBind(conn *connection, user, password string) error {
	if d.bindDN != "" {
		request := &goldap.SimpleBindRequest{Username: d.bindDN, Password: d.bindPassword, AllowEmptyPassword: true}
		if _, err := conn.SimpleBind(request); err != nil {
			return fmt.Errorf("LDAP bind as ldapbinddn %q: %w", d.bindDN, err)
		}
	}
	result, err := conn.Search(&goldap.SearchRequest{
		BaseDN: d.baseDN, Scope: d.scope, Filter: d.filterFor(user),
		Attributes: []string{"1.1"}, // This OID asks for no attributes.
		SizeLimit:  2,
	})
	switch {
	case goldap.IsErrorWithCode(err, goldap.LDAPResultSizeLimitExceeded), err == nil && len(result.Entries) > 1:
		return fmt.Errorf("%w: the search found more than one entry", ErrDenied)
	case err != nil:
		return fmt.Errorf("LDAP search under %q: %w", d.baseDN, err)
	case len(result.Entries) == 0 || result.Entries[0].DN == "":
		// A bind that is sure to fail costs an unknown user the same round trip as a wrong password.
		_ = conn.Bind("cn="+rand.Text()+","+d.baseDN, rand.Text())
		return fmt.Errorf("%w: the search found no entry", ErrDenied)
	}
	return bind(conn, result.Entries[0].DN, password)
}

func bind(conn *connection, dn, password string) error {
	switch err := conn.Bind(dn, password); {
	case err == nil:
		return nil
	case goldap.IsErrorAnyOf(err, goldap.LDAPResultInvalidCredentials, goldap.LDAPResultNoSuchObject,
		goldap.LDAPResultInvalidDNSyntax, goldap.LDAPResultInappropriateAuthentication):
		return fmt.Errorf("%w: %w", ErrDenied, err)
	default:
		return fmt.Errorf("LDAP bind: %w", err)
	}
}
