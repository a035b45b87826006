package pgtest

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// createData makes the data directory, writes files into it and returns the server's major version.
func (l *local) createData(primary *Server, files map[string][]byte) (int, error) {
	template, err := l.templatePath()
	if err != nil {
		return 0, err
	}
	_, statErr := os.Stat(template)
	switch {
	case primary != nil:
		err = l.copyFrom(primary)
	case statErr == nil:
		err = os.CopyFS(l.data(), os.DirFS(template))
	default:
		err = l.initdb(template)
	}
	if err != nil {
		return 0, err
	}
	for name, content := range files {
		if err := os.WriteFile(filepath.Join(l.data(), name), content, 0o600); err != nil {
			return 0, err
		}
	}
	if err := errors.Join(os.Chmod(l.data(), 0o700), l.chownToServer()); err != nil {
		return 0, err
	}
	version, err := os.ReadFile(filepath.Join(l.data(), "PG_VERSION"))
	if err != nil {
		return 0, err
	}
	major, _, _ := strings.Cut(strings.TrimSpace(string(version)), ".")
	return strconv.Atoi(major)
}

func initdbFlags() []string {
	return []string{"--username=" + superuser, "--auth=trust", "--encoding=UTF8", "--locale=C", "-N"} // -N is --no-sync, in the form that every version accepts
}

// templatePath names the cached result of initdb for exactly this build of PostgreSQL.
func (l *local) templatePath() (string, error) {
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	info, err := os.Stat(filepath.Join(l.bin, "postgres"))
	if err != nil {
		return "", err
	}
	key := sha256.Sum256(fmt.Append(nil, l.bin, info.Size(), info.ModTime().Unix(), initdbFlags()))
	return filepath.Join(cache, "pooler-pgtest", fmt.Sprintf("%x", key[:8])), nil
}

// initdb fills the data directory and keeps a copy as template. The copy appears by a rename, so that
// test processes running side by side see it whole or not at all.
func (l *local) initdb(template string) error {
	if err := errors.Join(l.chownToServer(), os.MkdirAll(filepath.Dir(template), 0o700)); err != nil {
		return err
	}
	cmd := l.command(filepath.Join(l.bin, "initdb"), append(initdbFlags(), l.data())...)
	if out, err := cmd.CombinedOutput(); err != nil {
		if l.owner != nil && errors.Is(err, fs.ErrPermission) {
			return fmt.Errorf("root runs PostgreSQL as the user nobody, who cannot reach %s: %w", l.bin, err)
		}
		return fmt.Errorf("initdb: %w\n%s", err, out)
	}
	draft, err := os.MkdirTemp(filepath.Dir(template), "draft-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(draft)
	if err := os.CopyFS(draft, os.DirFS(l.data())); err != nil {
		return err
	}
	if err := os.Rename(draft, template); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// chownToServer gives our directory to the account that runs the server.
func (l *local) chownToServer() error {
	if l.owner == nil {
		return nil
	}
	return filepath.WalkDir(l.dir, func(path string, _ fs.DirEntry, err error) error {
		return errors.Join(err, os.Lchown(path, int(l.owner.Uid), int(l.owner.Gid)))
	})
}
