package pgtest

import (
	"fmt"
	"path/filepath"
	"strconv"
)

// Standby starts a hot standby that streams from s and has its options. The Docker image cannot provide one: the error
// is then ErrNotInstalled.
func (s *Server) Standby() (*Server, error) { return start(s.options, s) }

// Promote returns once the standby is a primary. Its old primary is not told.
func (s *Server) Promote() error {
	return s.Exec("postgres", fmt.Sprintf(
		"DO $$BEGIN IF NOT pg_promote(true, %.0f) THEN RAISE 'the promotion timed out'; END IF; END$$", hangTimeout.Seconds()))
}

// copyFrom fills the data directory with a base backup that is set up to follow the primary.
func (l *local) copyFrom(primary *Server) error {
	if err := l.chownToServer(); err != nil {
		return err
	}
	out, err := l.command(filepath.Join(l.bin, "pg_basebackup"), "--pgdata", l.data(), "--write-recovery-conf",
		"--checkpoint=fast", "--no-sync", "--no-manifest",
		"--host", primary.SocketDir, "--port", strconv.Itoa(primary.Port), "--username", superuser).CombinedOutput()
	if err != nil {
		return fmt.Errorf("pg_basebackup: %w\n%s", err, out)
	}
	return nil
}
