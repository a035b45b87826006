package pgtest

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
	tcexec "github.com/testcontainers/testcontainers-go/exec"
	"github.com/testcontainers/testcontainers-go/wait"
)

const (
	image      = "postgres:18"
	imageMajor = 18
)

// entrypoint runs at every start of the container. Its arguments are initdb's flags.
const entrypoint = `set -e
if [ ! -d /data ]; then
	install -d -o postgres -m 700 /data
	gosu postgres initdb "$@" /data >/dev/null
	install -o postgres -m 600 /files/* /data
fi
exec gosu postgres postgres -D /data`

// dockerServer runs a server in Docker. testcontainers' reaper removes it if we die first.
type dockerServer struct {
	*scratch // shared with the container, for the Unix socket

	port string
	box  *testcontainers.DockerContainer
}

// useContainer says whether Docker can make up for an error from BinDir.
func useContainer(err error) bool {
	return errors.Is(err, ErrNotInstalled) && exec.CommandContext(context.Background(), "docker", "info").Run() == nil
}

func (s *Server) createContainer(opts Options) error {
	dir, err := newScratch()
	if err != nil {
		return err
	}
	c := &dockerServer{scratch: dir, port: strconv.Itoa(s.Port)}
	s.engine, s.SocketDir, s.Major = c, c.dir, imageMajor
	if err := os.Chmod(c.dir, 0o777); err != nil {
		return err
	}
	var files []testcontainers.ContainerFile
	for name, content := range opts.dataFiles(map[string]string{
		"listen_addresses":        "*",
		"port":                    c.port,
		"unix_socket_directories": "/var/run/postgresql," + c.dir,
	}) {
		files = append(files, testcontainers.ContainerFile{
			Reader: bytes.NewReader(content), ContainerFilePath: "/files/" + name, FileMode: 0o600,
		})
	}
	c.box, err = testcontainers.Run(context.Background(), image,
		testcontainers.WithEntrypoint("sh", "-c", entrypoint, "sh"),
		testcontainers.WithCmd(initdbFlags()...),
		testcontainers.WithFiles(files...),
		testcontainers.WithExposedPorts(c.port+"/tcp"),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.Binds = []string{c.dir + ":" + c.dir}
			// A port that Docker chose would change at Resume.
			host.PortBindings = network.PortMap{
				network.MustParsePort(c.port + "/tcp"): {{HostIP: netip.MustParseAddr(loopback), HostPort: c.port}},
			}
		}),
		testcontainers.WithWaitStrategy(wait.ForExec([]string{"pg_isready", "--port", c.port, "--username", superuser})),
	)
	return err
}

func (c *dockerServer) resume() error {
	if c.box.IsRunning() {
		return nil
	}
	return c.box.Start(context.Background())
}

// halt relies on the image's stop signal, which asks for a fast shutdown.
func (c *dockerServer) halt() error { return c.box.Stop(context.Background(), new(hangTimeout)) }

func (c *dockerServer) exec(database, sql string) error {
	status, output, err := c.box.Exec(context.Background(),
		[]string{"psql", "--port", c.port, "--username", superuser, "--command", sql},
		tcexec.WithEnv([]string{"PGDATABASE=" + database}), tcexec.Multiplexed())
	if err != nil || status == 0 {
		return err
	}
	text, err := io.ReadAll(output)
	return errors.Join(fmt.Errorf("psql: %s", text), err)
}

func (c *dockerServer) log() string {
	stream, err := c.box.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer stream.Close()
	text, _ := io.ReadAll(stream) // part of a log is still worth showing
	return string(text)
}

func (c *dockerServer) remove() {
	_ = testcontainers.TerminateContainer(c.box) // what this misses, the reaper removes
	c.scratch.remove()
}

// containerTool returns a script that runs one of the image's programs with our network, /tmp and PG* variables.
func containerTool(name string) (string, error) {
	dir, err := newScratch() // lasts as long as this process
	if err != nil {
		return "", err
	}
	script := `#!/bin/sh
exec docker run --rm --interactive --network host --volume /tmp:/tmp --user "$(id -u)" \
	$(env | sed -n 's/^\(PG[A-Z_]*\)=.*/--env \1/p') ` + image + ` "${0##*/}" "$@"
`
	path := filepath.Join(dir.dir, name)
	return path, os.WriteFile(path, []byte(script), 0o700)
}
