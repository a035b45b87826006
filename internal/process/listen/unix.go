package listen

import (
	"errors"
	"fmt"
	"io/fs"
	"net"
	"os"
	"os/user"
	"strconv"
	"strings"
	"syscall"

	"pooler/internal/config"
)

const unchanged = -1 // os.Chown leaves an ID of -1 as it is.

func unixPath(s *config.Settings) string {
	return s.UnixSocketDir + "/.s.PGSQL." + strconv.Itoa(s.ListenPort)
}

// RemoveStale removes the Unix socket's file if no process listens on it.
func RemoveStale(s *config.Settings) error {
	if path := unixPath(s); !strings.HasPrefix(path, "@") && isStale(path) {
		return os.Remove(path)
	}
	return nil
}

func listenUnix(s *config.Settings) (net.Listener, error) {
	if err := RemoveStale(s); err != nil {
		return nil, fmt.Errorf("unix_socket_dir: %w", err)
	}
	path := unixPath(s)
	listener, err := net.Listen("unix", path)
	if err != nil {
		return nil, fmt.Errorf("unix_socket_dir: %w", err)
	}
	if !strings.HasPrefix(path, "@") {
		if err := grantAccess(path, s); err != nil {
			return nil, errors.Join(err, listener.Close())
		}
	}
	return listener, nil
}

// isStale reports whether path is a socket that refuses connections, as one left by a dead process does.
func isStale(path string) bool {
	conn, err := net.Dial("unix", path)
	if err == nil {
		_ = conn.Close() // it is in use, which Listen reports
		return false
	}
	info, statErr := os.Lstat(path)
	return errors.Is(err, syscall.ECONNREFUSED) && statErr == nil && info.Mode().Type() == fs.ModeSocket
}

// grantAccess sets the group first, so that the mode never applies to the wrong one.
func grantAccess(path string, s *config.Settings) error {
	if s.UnixSocketGroup != "" {
		gid, err := groupID(s.UnixSocketGroup)
		if err == nil {
			err = os.Chown(path, unchanged, gid)
		}
		if err != nil {
			return fmt.Errorf("unix_socket_group: %w", err)
		}
	}
	if err := os.Chmod(path, s.UnixSocketMode); err != nil {
		return fmt.Errorf("unix_socket_mode: %w", err)
	}
	return nil
}

func groupID(nameOrNumber string) (int, error) {
	if gid, err := strconv.ParseUint(nameOrNumber, 10, 31); err == nil {
		return int(gid), nil
	}
	group, err := user.LookupGroup(nameOrNumber)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(group.Gid)
}
