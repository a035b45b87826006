package pgtest

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"syscall"
)

// cleanupScript waits for its input to close, which happens even when we are killed, then ends the server
// and deletes the directory $1. PostgreSQL removes its pid file last.
const cleanupScript = `read -r _
if read -r pid <"$1/data/postmaster.pid"; then
	kill -QUIT "$pid"
	while [ -e "$1/data/postmaster.pid" ] && kill -0 "$pid"; do sleep 0.02; done
fi
rm -rf "$1"`

// scratch is a directory with a cleanup process that deletes it, and stops any server running in it.
type scratch struct {
	dir          string
	cleanupInput io.Closer // Closing this starts the cleanup.
	cleanedUp    <-chan struct{}
}

func newScratch() (*scratch, error) {
	// Not TMPDIR: a socket's path is limited to about 100 bytes, and the user nobody has to reach it.
	dir, err := os.MkdirTemp("/tmp", "pgtest-")
	if err != nil {
		return nil, err
	}
	s := &scratch{dir: dir}
	cmd := exec.CommandContext(context.Background(), "/bin/sh", "-c", cleanupScript, "pgtest-cleanup", dir)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true} // out of Ctrl-C's reach
	s.cleanupInput, err = cmd.StdinPipe()
	if err == nil {
		s.cleanedUp, err = launch(cmd)
	}
	if err != nil {
		return nil, errors.Join(err, os.Remove(dir))
	}
	return s, nil
}

func (s *scratch) remove() {
	_ = s.cleanupInput.Close() // fails only when Stop is repeated
	<-s.cleanedUp
}

// launch starts cmd and returns a channel that closes when it has ended.
func launch(cmd *exec.Cmd) (<-chan struct{}, error) {
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // the server's log says more than its exit status
		close(done)
	}()
	return done, nil
}
