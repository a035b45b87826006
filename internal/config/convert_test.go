package config

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"
)

// sameBehavior leaves out what must differ: the file's name, and the format's defaults.
func sameBehavior(t *testing.T, got, want *Config) {
	t.Helper()
	rows := want.Rows()
	for i, row := range got.Rows() {
		row.Default = rows[i].Default
		if row.Key != "conffile" {
			equal(t, row, rows[i])
		}
	}
	equal(t, got.AuthLDAPOptions, want.AuthLDAPOptions) // hidden in the rows
	equal(t, got.Databases, want.Databases)
	equal(t, got.Users, want.Users)
	equal(t, got.Peers, want.Peers)
	equal(t, got.Passwords, want.Passwords)
}

func TestTheConvertedFileBehavesTheSameWhereverItIsSaved(t *testing.T) {
	example, err := ReadText("../../configs/pgbouncer.ini")
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range []string{
		fullINI,
		"[pgbouncer]",
		strings.ReplaceAll(example, "userlist.txt", "users.txt"),
		"[pgbouncer]\nunix_socket_dir = run\nauth_ldap_options = ldapurl=\"ldap://a/b\"\nlisten_addr = *\ntrack_session_state = 1\n" +
			"[databases]\nmy.db = user=1 password=007 dbname='a\tb\x7f' query_wait_timeout=0\nbücher =\n[users]\n'a\"b' = password_file=pw",
	} {
		ini := mustLoad(t, iniWith(t, text))
		converted := mustLoad(t, Source{File: fileWith(t, ini.TOML())})
		sameBehavior(t, converted, ini)
		equal(t, converted.ConfFile, converted.source.File)
		equal(t, strings.Contains(ini.TOML(), "transparent mode"), !ini.TrackSessionState)
	}
}

// FuzzINI checks that an error has a place, and that whatever is read survives conversion.
func FuzzINI(f *testing.F) {
	f.Add(fullINI)
	f.Add("[pgbouncer]verbose=0x1\r%include x\n")
	f.Add("[applications]\nbatch* = weight=2 query_wait_timeout=6\n[applications.\"a.b*\"]\nweight = 3\n")
	f.Add("[users]\n\"a\" = pool_size=-3, query_timeout='1';\n[pgbouncer]\n[pgbouncer]")
	dir := f.TempDir()
	file, converted := filepath.Join(dir, "a.ini"), filepath.Join(dir, "a.toml")
	f.Fuzz(func(t *testing.T, text string) {
		write(t, file, "")
		ini := blank(formatINI)
		err := ini.readINIWith(func(name string) (string, error) {
			if name != file { // the input never chooses a file to open
				return "", fs.ErrNotExist
			}
			return text, nil
		}, file)
		if err != nil && !strings.HasPrefix(err.Error(), file+":") {
			t.Fatalf("no place in %q", err)
		}
		if err != nil || !utf8.ValidString(text) {
			return
		}
		back := blank(formatTOML)
		if err := back.readTOML(converted, ini.TOML(), "/", nil); err != nil {
			t.Fatalf("%v in\n%s", err, ini.TOML())
		}
		baseDir(dir).resolveAll(ini)
		sameBehavior(t, back, ini)
	})
}
