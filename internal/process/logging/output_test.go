package logging

import (
	"io"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"pooler/internal/config"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type fullDisk struct{}

func (fullDisk) Write([]byte) (int, error) { return 0, syscall.ENOSPC }

func TestNeitherABrokenStderrNorABadNewPathCostsTheLogfileALine(t *testing.T) {
	path := filepath.Join(t.TempDir(), "log")
	output := NewOutput(fullDisk{})
	defer output.Close()
	must(t, output.Configure(&config.Settings{LogFile: path}))
	log := output.Logger("text")
	log.Info("first")
	if output.Configure(&config.Settings{LogFile: filepath.Join(path, "below")}) == nil {
		t.Error("opened a log below a file")
	}
	log.Info("second")
	must(t, output.Reopen())
	log.Info("third")
	text, err := os.ReadFile(path)
	must(t, err)
	if !regexp.MustCompile(`^\S+ info first\n\S+ info second\n\S+ info third\n$`).Match(text) {
		t.Errorf("logged %q", text)
	}
}

func TestSyslogGetsEachLineWithItsPriorityOnceItIsThere(t *testing.T) {
	dir, err := os.MkdirTemp("/tmp", "syslog-") // t.TempDir is too long for a socket's path
	must(t, err)
	defer os.RemoveAll(dir)
	output := NewOutput(io.Discard)
	defer output.Close()
	output.syslog.network, output.syslog.address = "unixgram", filepath.Join(dir, "socket")
	settings := config.Settings{Syslog: true, SyslogIdent: "edge", SyslogFacility: "local3", Verbose: 1}
	must(t, output.Configure(&settings))
	log := output.Logger("pgbouncer")
	log.Info("nobody listens yet")

	socket, err := net.ListenPacket(output.syslog.network, output.syslog.address)
	must(t, err)
	defer socket.Close()
	must(t, socket.SetDeadline(time.Now().Add(20*time.Second)))
	received := func(priority, text string) {
		t.Helper()
		packet := make([]byte, 1024)
		n, _, err := socket.ReadFrom(packet)
		must(t, err)
		if got := string(packet[:n]); !strings.HasPrefix(got, priority) || !strings.Contains(got, " edge[") || !strings.HasSuffix(got, "]: "+text+"\n") {
			t.Errorf("received %q, want %s and %q", got, priority, text)
		}
	}
	log.Debug("not sent")
	log.Info("one\nline")
	received("<158>", `one\u000aline`)
	log.Warn("careful")
	received("<156>", "careful")

	must(t, output.Configure(&config.Settings{}))
	log.Error("turned off")
	settings.SyslogFacility = "daemon"
	must(t, output.Configure(&settings))
	log.Error("broken")
	received("<27>", "broken")
}
