package topology

import (
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func FuzzAResolvConfGivesAddressesOrAnErrorWithItsName(f *testing.F) {
	f.Add("\uFEFFnameserver 127.0.0.1\r\nnameserver\t[::1]:53 # local\nsearch a b\noptions ndots:2 timeout:0 attempts:0")
	f.Add("; none\nnameserver localhost")
	f.Add("nameserver ::1%lo")
	path := filepath.Join(f.TempDir(), "resolv.conf")
	f.Fuzz(func(t *testing.T, text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		file, err := readNameServers(path)
		if err != nil {
			if !strings.HasPrefix(err.Error(), path+":") {
				t.Fatal(err)
			}
			return
		}
		for _, server := range file.Servers {
			if _, err := netip.ParseAddrPort(server); err != nil || file.Attempts < 1 {
				t.Fatalf("%d attempts at %q: %v", file.Attempts, server, err)
			}
		}
	})
}
