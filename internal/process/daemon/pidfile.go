package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"syscall"
)

// A Pidfile is the path of a file that names the running process. An empty Pidfile does nothing.
type Pidfile string

// Claim writes this process's ID. It replaces a file whose process has gone, and refuses any other.
func (p Pidfile) Claim() error {
	if p == "" {
		return nil
	}
	err := p.create()
	if errors.Is(err, fs.ErrExist) {
		err = p.removeStale()
		if err == nil {
			err = p.create()
		}
	}
	if err != nil {
		return fmt.Errorf("pidfile: %w", err)
	}
	return nil
}

// Replace writes this process's ID in the place of another's. The file is never missing or empty meanwhile.
func (p Pidfile) Replace() error {
	if p == "" {
		return nil
	}
	temp := string(p) + ".new"
	if err := os.WriteFile(temp, fmt.Appendln(nil, os.Getpid()), 0o644); err != nil {
		return err
	}
	return os.Rename(temp, string(p))
}

// Release removes the file, unless it has passed to another process.
func (p Pidfile) Release() error {
	if pid, err := p.read(); err != nil || pid != os.Getpid() {
		return nil
	}
	return os.Remove(string(p))
}

func (p Pidfile) create() error {
	file, err := os.OpenFile(string(p), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintln(file, os.Getpid())
	err = errors.Join(err, file.Close())
	if err != nil {
		return errors.Join(err, os.Remove(string(p))) // an empty file would stop the next start too
	}
	return nil
}

func (p Pidfile) removeStale() error {
	pid, err := p.read()
	if err != nil {
		return err
	}
	// In a container the process that died had the same ID as this one.
	if pid != os.Getpid() && !errors.Is(syscall.Kill(pid, 0), syscall.ESRCH) {
		return fmt.Errorf("%s names process %d, which is still running", p, pid)
	}
	return os.Remove(string(p))
}

func (p Pidfile) read() (int, error) {
	text, err := os.ReadFile(string(p))
	if err != nil {
		return 0, err
	}
	pid, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 32)
	if err != nil || pid <= 0 {
		return 0, fmt.Errorf("%s holds no process ID: remove it if no pooler is running", p)
	}
	return int(pid), nil
}
