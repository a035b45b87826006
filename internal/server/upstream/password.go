package upstream

import (
	"errors"

	"pooler/internal/auth"
	"pooler/internal/pool"
	"pooler/internal/proto"
)

// markRefusedPassword tells the pool which of a dial's failures another password may end.
func markRefusedPassword(err error) error {
	if refusal, ok := errors.AsType[*proto.Error](err); ok && refusal.Code == proto.InvalidPassword {
		return pool.PasswordError{Cause: err}
	}
	return err
}

// HasPassword reports whether there is any password to log in with.
func (d *Dialer) HasPassword() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source != nil || !d.target.Credential.Empty() || !d.learned.Empty()
}

// HasOnlyLearned reports whether the password is one that Learn has been given, and not the configuration's.
func (d *Dialer) HasOnlyLearned() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source == nil && d.target.Credential.Empty() && !d.learned.Empty()
}

// LogsInWith reports whether the configuration gives the dialer the secret that the credential was made from.
func (d *Dialer) LogsInWith(credential auth.Credential) bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.source == nil && d.target.Credential.Same(credential)
}
