package config

import (
	"testing"
	"time"
)

func TestADatabaseOverridesTLSAndTimeoutsInBothFormats(t *testing.T) {
	ini := mustLoad(t, iniWith(t, `[pgbouncer]
server_tls_sslmode = verify-full
server_tls_sslnegotiation = direct
server_tls_ca_file = system
server_tls_cert_file = /c
server_tls_key_file = /k
query_timeout = 9
idle_transaction_timeout = 8
[databases]
plain = host=db
local = host=db server_tls_sslmode=disable query_timeout=0
own = host=db server_tls_ca_file=/ca server_tls_cert_file='' server_tls_key_file='' server_tls_protocols=tlsv1.3 query_timeout=2 idle_transaction_timeout=3
[users]
reports = query_timeout=60`))
	for _, c := range []*Config{ini, mustLoad(t, Source{File: fileWith(t, ini.TOML())})} {
		plain, local, own := c.Databases["plain"], c.Databases["local"], c.Databases["own"]
		equal(t, c.ServerTLSOf(plain), c.ServerTLS)
		equal(t, c.ServerTLSOf(local), TLS{Mode: SSLDisable, AsInPgBouncer: true})
		want := c.ServerTLS
		want.CAFile, want.CertFile, want.KeyFile, want.Protocols = "/ca", "", "", "tlsv1.3"
		equal(t, c.ServerTLSOf(own), want)

		equal(t, c.ClientIn(plain, "web"), Client{QueryTimeout: 9 * time.Second, IdleTransactionTimeout: 8 * time.Second})
		equal(t, c.ClientIn(local, "web"), Client{IdleTransactionTimeout: 8 * time.Second})
		equal(t, c.ClientIn(own, "web"), Client{QueryTimeout: 2 * time.Second, IdleTransactionTimeout: 3 * time.Second})
		equal(t, c.ClientIn(own, "reports"), Client{QueryTimeout: time.Minute, IdleTransactionTimeout: 3 * time.Second})
	}
}

func TestACAFileIsCalledUnusedOnlyIfNoDatabaseUsesIt(t *testing.T) {
	const global = "[pooler]\nauth_file = 'users.txt'\nserver_tls_ca_file = '/ca'\n[databases.a]\n"
	equal(t, len(mustLoad(t, Source{File: fileWith(t, global+"server_tls_sslmode = 'verify-full'")}).Warnings()), 0)
	equal(t, mustLoad(t, Source{File: fileWith(t, global+"server_tls_ca_file = '/own'")}).Warnings(), []string{
		"server_tls_ca_file is not used, because server_tls_sslmode is prefer: choose verify-full",
		`database "a": server_tls_ca_file is not used, because server_tls_sslmode is prefer: choose verify-full`,
	})
}
