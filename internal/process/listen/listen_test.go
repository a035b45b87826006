package listen

import (
	"fmt"
	"net"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"go.uber.org/zap"

	"pooler/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// local asks for any free port on loopback, and a Unix socket in a new directory.
func local(t *testing.T) (cfg *config.Config, socket string) {
	dir, err := os.MkdirTemp("/tmp", "listen-") // t.TempDir is too long for a socket's path
	must(t, err)
	t.Cleanup(func() { must(t, os.RemoveAll(dir)) })
	settings := config.Settings{ListenAddr: []string{"127.0.0.1"}, ListenBacklog: 8, UnixSocketDir: dir, UnixSocketMode: 0o770}
	return &config.Config{Settings: settings}, dir + "/.s.PGSQL.0"
}

func open(t *testing.T, cfg *config.Config) []net.Listener {
	t.Helper()
	listeners, err := Open(cfg, zap.NewNop())
	must(t, err)
	t.Cleanup(func() { Close(listeners) })
	return listeners
}

func refused(t *testing.T, cfg *config.Config, cause string) {
	t.Helper()
	if _, err := Open(cfg, zap.NewNop()); !strings.Contains(fmt.Sprint(err), cause) {
		t.Errorf("got %v, want %q", err, cause)
	}
}

func TestOverlappingAddressesAreBoundOnce(t *testing.T) {
	for hosts, want := range map[string]string{
		"*":                       "[0.0.0.0 ::]",
		"127.0.0.1 * ::1":         "[0.0.0.0 ::]",
		"0.0.0.0 ::1 127.0.0.2":   "[0.0.0.0 ::1]",
		"127.0.0.1 127.0.0.1 ::1": "[127.0.0.1 ::1]",
	} {
		if got, err := resolve(strings.Fields(hosts)); fmt.Sprint(got) != want {
			t.Errorf("%s: got %v, %v, want %s", hosts, got, err, want)
		}
	}
}

func TestAnAddressThatTheMachineLacksIsSkippedUnlessItIsTheOnlyOne(t *testing.T) {
	const absent = "192.0.2.1" // reserved for documentation
	cfg, _ := local(t)
	cfg.ListenAddr = []string{absent}
	refused(t, cfg, "listen_addr: ")
	cfg.ListenAddr = []string{absent, "127.0.0.1"}
	if listeners := open(t, cfg); len(listeners) != 2 {
		t.Errorf("got %d listeners, want loopback and the Unix socket", len(listeners))
	}
}

func TestOnlyAnAbandonedUnixSocketIsReplaced(t *testing.T) {
	cfg, socket := local(t)
	first := open(t, cfg)[1].(*net.UnixListener)
	refused(t, cfg, "address already in use")
	first.SetUnlinkOnClose(false)
	must(t, first.Close())
	Close(open(t, cfg))

	must(t, os.WriteFile(socket, nil, 0o600))
	refused(t, cfg, "address already in use")
}

func TestTheUnixSocketGetsItsGroupAndModeOrIsNotLeftBehind(t *testing.T) {
	cfg, socket := local(t)
	cfg.UnixSocketGroup = "no-such-group"
	refused(t, cfg, "unix_socket_group: ")
	if _, err := os.Lstat(socket); err == nil {
		t.Error("the socket was left behind")
	}

	gid := os.Getgid()
	if os.Geteuid() == 0 {
		gid = 4242 // root may choose one that the socket would not get anyway
	}
	cfg.UnixSocketGroup = strconv.Itoa(gid)
	open(t, cfg)
	info, err := os.Stat(socket)
	must(t, err)
	if got := int(info.Sys().(*syscall.Stat_t).Gid); got != gid || info.Mode().Perm() != 0o770 {
		t.Errorf("group %d and mode %v", got, info.Mode())
	}
}
