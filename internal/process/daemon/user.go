package daemon

import (
	"errors"
	"fmt"
	"os"
	"os/user"
	"strconv"
	"syscall"
)

// SwitchUser makes the process the named user for good, with that user's primary group and no other.
// An empty name, or the user that it already is, changes nothing.
func SwitchUser(name string) error {
	if name == "" {
		return nil
	}
	if err := become(name); err != nil {
		return fmt.Errorf("cannot run as %q: %w", name, err)
	}
	return nil
}

func become(name string) error {
	runAs, err := user.Lookup(name)
	if err != nil {
		return err
	}
	uid, uidErr := strconv.Atoi(runAs.Uid)
	gid, gidErr := strconv.Atoi(runAs.Gid)
	if err := errors.Join(uidErr, gidErr); err != nil {
		return err
	}
	if os.Getuid() == uid && os.Geteuid() == uid {
		return nil
	}
	// The groups go first: afterwards there is no right to change them.
	if err := syscall.Setgroups([]int{gid}); err != nil {
		return err
	}
	if err := syscall.Setgid(gid); err != nil {
		return err
	}
	return syscall.Setuid(uid)
}
