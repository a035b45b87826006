//go:build browser

package integration

import (
	"fmt"
	"os"
	"path/filepath"
)

// nginxConfig takes a port, a path prefix and the pooler's address. Its location is the one in docs/guides/monitoring.md.
const nginxConfig = `
	daemon off;
	master_process off;
	pid nginx.pid;
	events {}
	http {
		access_log off;
		client_body_temp_path temp; proxy_temp_path temp; fastcgi_temp_path temp; uwsgi_temp_path temp; scgi_temp_path temp;
		server {
			listen 127.0.0.1:%d;
			location %s {
				proxy_pass http://%s/;
				proxy_set_header X-Forwarded-For $remote_addr;
			}
		}
	}`

// behindNginx returns the address of an nginx that serves the site under a prefix.
func (s site) behindNginx(prefix string) string {
	s.t.Helper()
	dir, port := s.t.TempDir(), freePort(s.t)
	file := filepath.Join(dir, "nginx.conf")
	must(s.t, os.WriteFile(file, fmt.Appendf(nil, nginxConfig, port, prefix, s.address), 0o600))
	return startListener(s.t, port, "nginx", "-p", dir, "-c", file, "-e", "error.log")
}
