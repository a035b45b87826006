package proxy

import (
	"errors"
	"fmt"
	"os/exec"
	"strconv"
	"sync"
	"testing"

	"go.uber.org/zap"

	"pooler/internal/admin"
	"pooler/internal/config"
	"pooler/internal/process/instance"
	"pooler/internal/process/listen"
	"pooler/internal/testlab/pgtest"
)

// BenchmarkRelay is for -cpuprofile and -mutexprofile: the pooler runs in this process, and its load in others.
func BenchmarkRelay(b *testing.B) {
	const clients, pools = 64, 4
	must := func(err error) {
		b.Helper()
		if err != nil {
			b.Fatal(err)
		}
	}
	server, err := pgtest.Start(pgtest.Options{})
	must(err)
	defer server.Stop()
	program, err := pgtest.Tool("pgbench")
	must(err)
	port, err := pgtest.FreePort()
	must(err)
	cfg, err := config.Load(config.Source{
		URL: server.URL("postgres", ""), Environ: []string{"POOLER_LISTEN_PORT=" + strconv.Itoa(port), "POOLER_DEFAULT_POOL_SIZE=4"},
	})
	must(err)
	listeners, err := listen.Open(cfg, zap.NewNop())
	must(err)
	pooler, err := instance.New(cfg)
	must(err)
	p := Start(pooler, listeners, nil, func(*config.Config) {})
	defer func() {
		p.Shutdown(admin.ShutdownImmediate)
		<-p.Done()
	}()
	pgbench := func(pool int, args ...string) error {
		url := fmt.Sprintf("postgres://postgres@127.0.0.1:%d/pool%d?sslmode=disable", port, pool)
		if out, err := exec.CommandContext(b.Context(), program, append(args, url)...).CombinedOutput(); err != nil {
			return fmt.Errorf("pgbench: %w\n%s", err, out)
		}
		return nil
	}
	for pool := range pools {
		must(server.Exec("postgres", fmt.Sprint("CREATE DATABASE pool", pool)))
		must(pgbench(pool, "--initialize"))
	}
	b.ResetTimer()
	var all sync.WaitGroup
	failures := make([]error, pools)
	for pool, protocol := range [pools]string{"simple", "simple", "extended", "prepared"} {
		all.Go(func() {
			failures[pool] = pgbench(pool, "-nS", "-M", protocol, "-c", strconv.Itoa(clients/pools), "-t", strconv.Itoa(b.N/clients+1))
		})
	}
	all.Wait()
	must(errors.Join(failures...))
}
