package proxy

import (
	"fmt"
	"os"
	"testing"

	"pooler/internal/admin"
	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/process/instance"
	"pooler/internal/testlab/certtest"
)

func BenchmarkReloadOf5000TenantFilesWithAPoolEach(b *testing.B) {
	const tenants = 5000
	check := func(err error) {
		if err != nil {
			b.Fatal(err)
		}
	}
	b.Chdir(b.TempDir())
	check(os.Mkdir("conf.d", 0o700))
	check(os.WriteFile("pooler.toml", []byte(`include = ["conf.d/*.toml"]`), 0o600))
	ca := certtest.NewCA(b, "root")
	for i := range tenants {
		text := fmt.Appendf(nil, "[databases.t%d]\nhost = '/nowhere'\nquery_timeout = 30\nserver_tls_sslmode = 'verify-full'\nserver_tls_ca_file = %q\n", i, ca.CertFile)
		check(os.WriteFile(fmt.Sprintf("conf.d/t%d.toml", i), text, 0o600))
	}
	cfg, err := config.Load(config.Source{File: "pooler.toml"})
	check(err)
	pooler, err := instance.New(cfg)
	check(err)
	p := Start(pooler, nil, nil, func(*config.Config) {})
	for i := range tenants {
		_, err := p.registry.Join(fmt.Sprint("t", i), "app", auth.Credential{})
		check(err)
	}
	for b.Loop() {
		check(p.Reload())
	}
	p.Shutdown(admin.ShutdownImmediate)
	<-p.Done()
}
