package config

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestALookupTakesTheDatabasesSettingsOverTheGlobalOnes(t *testing.T) {
	const databases = oneDatabase + "[databases.own]\nauth_user = 'u'\nauth_query = 'q'\nauth_dbname = 'app'\n"
	own := Lookup{User: "u", Query: "q", DBName: "app"}
	for global, want := range map[string]map[string]Lookup{
		"":                                     {"own": own},
		"auth_user = 'g'":                      {"own": own, "app": {"g", authIDQuery, ""}},
		"auth_user = 'g'\nauth_dbname = 'own'": {"own": own, "app": {"g", authIDQuery, "own"}, "console": {"g", authIDQuery, "own"}},
	} {
		c := mustLoad(t, Source{File: fileWith(t, databases+"[pooler]\n"+global)})
		got := map[string]Lookup{}
		for _, name := range []string{"app", "own", "console"} {
			if lookup, ok := c.Lookup(c.Databases[name]); ok {
				got[name] = lookup
			}
		}
		equal(t, got, want)
	}
}

func TestSecretSourcesKeepTheirArgumentsAndStartAtTheFile(t *testing.T) {
	file := fileWith(t, oneDatabase+`user = 'app'
password_command = ['bin/token', 'a b', 'c,d', '', '$(x) "y" <z>']
[users.mounted]
password_file = 'secret'
password_ttl = '10m'
[users.text]
password_command = '["token", "a/b"]'
[pooler]
auth_hba_file = 'hba.conf'
server_tls_sslmode = 'verify-full'
server_tls_ca_file = 'system'
client_tls_key_file = 'key.pem'`)
	c := mustLoad(t, Source{File: file})
	beside := func(name string) string { return filepath.Join(filepath.Dir(file), name) }
	equal(t, c.Databases["app"].Secret, SecretSource{Command: []string{beside("bin/token"), "a b", "c,d", "", `$(x) "y" <z>`}, TTL: 5 * time.Minute})
	equal(t, c.Users["mounted"].Secret, SecretSource{File: beside("secret"), TTL: 10 * time.Minute})
	equal(t, c.Users["text"].Secret.Command, []string{"token", "a/b"})
	equal(t, []string{c.AuthHBAFile, c.ClientTLS.KeyFile, c.ServerTLS.CAFile}, []string{beside("hba.conf"), beside("key.pem"), SystemRoots})
	equal(t, c.Users["text"].Secret.Equal(c.Databases["app"].Secret), false)
	equal(t, c.Users["text"].Secret.Equal(mustLoad(t, Source{File: file}).Users["text"].Secret), true)
}

func TestASecuritySettingThatCannotWorkIsRefused(t *testing.T) {
	const pair = "\nclient_tls_key_file = 'k'\nclient_tls_cert_file = 'c'"
	for text, want := range map[string]string{
		"password_file = 'f'": "but no user",
		"user = 'u'\npassword = 's3cret'\npassword_file = 'f'":     "only one of",
		"[users.u]\npassword_file = 'f'\npassword_command = ['c']": "only one of",
		"[users.u]\npassword_ttl = 5":                              "no password_file or password_command",
		"[users.u]\npassword_command = 'echo s3cret'":              ":4: password_command: write the program and its arguments as a list",
		"[users.u]\npassword_command = ['echo', 1, 's3cret']":      "as a list of strings",
		"[users.u]\npassword_command = []":                         "as a list of strings",
		"[users.u]\npassword_command = [\n'echo',\ns3cret]":        "invalid TOML at a password",
		"auth_dbname = 'pgbouncer'":                                `reserved "pgbouncer" database`,

		"[pooler]\nauth_type = 'pam'":                               "pam needs cgo",
		"[pooler]\nauth_type = 'hba'":                               "needs auth_hba_file",
		"[pooler]\nauth_type = 'cert'":                              "needs client_tls_ca_file",
		"[pooler]\nauth_ldap_options = \"ldapbindpasswd=\"s3cret\"": "invalid TOML at a password",
		"[pooler]\nproxy_protocol_networks = 'balancer'":            "not an address or a network",

		"[pooler]\nclient_tls_sslmode = 'allow'":                                           "needs client_tls_key_file",
		"[pooler]\nclient_tls_sslmode = 'verify-ca'" + pair:                                "needs client_tls_ca_file",
		"[pooler]\nclient_tls_ca_file = 'system'":                                          "cannot be system",
		"[pooler]\nserver_tls_key_file = 'k'":                                              "or neither",
		"[pooler]\nserver_tls_sslmode = 'verify-ca'":                                       "needs server_tls_ca_file",
		"[pooler]\nserver_tls_ca_file = 'system'":                                          "needs server_tls_sslmode verify-full",
		"[pooler]\nserver_tls_sslnegotiation = 'direct'":                                   "needs server_tls_sslmode require",
		"[pooler]\nserver_tls_sslmode = 'disable'\nserver_tls_channel_binding = 'require'": "needs TLS",
	} {
		_, err := Load(Source{File: fileWith(t, oneDatabase+text)})
		failsWith(t, err, want)
	}
}

func TestARiskyOrUselessSettingGetsOneWarning(t *testing.T) {
	for text, want := range map[string]string{
		"auth_type = 'trust'\nlisten_addr = 'localhost, ::1, 127.0.0.2'": "",
		"listen_addr = '*'":                             "",
		"auth_type = 'trust'\nlisten_addr = '::1, *'":   "listen_addr has *: whoever",
		"auth_type = 'any'\nlisten_addr = '0.0.0.0'":    "listen_addr has 0.0.0.0: whoever",
		"auth_type = 'any'\n[databases.open]":           `"open" refuses every client`,
		"auth_hba_file = 'hba.conf'":                    "auth_hba_file is not used",
		"server_tls_ca_file = 'root.crt'":               "server_tls_ca_file is not used",
		"auth_user = 'app'\nauth_dbname = 'not_listed'": `"not_listed" is not in [databases]`,
	} {
		got := mustLoad(t, Source{File: fileWith(t, oneDatabase+"user = 'app'\n[pooler]\nauth_file = 'users.txt'\n"+text)}).Warnings()
		if len(got) != min(len(want), 1) || !strings.Contains(strings.Join(got, ""), want) {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestRowsHideTheLDAPOptionsAndShowNetworks(t *testing.T) {
	c := mustLoad(t, Source{File: fileWith(t, oneDatabase+`[pooler]
auth_ldap_options = 'ldapbindpasswd=s3cret'
proxy_protocol_networks = ['10.1.2.3/8', '::1']`)})
	equal(t, c.AuthLDAPOptions, "ldapbindpasswd=s3cret")
	if shown := fmt.Sprint(c.Rows()); strings.Contains(shown, "s3cret") || !strings.Contains(shown, " 10.0.0.0/8,::1/128 ") {
		t.Errorf("got %s", shown)
	}
}

func TestAURLTakesLibpqsTLSParameters(t *testing.T) {
	for query, want := range map[string]TLS{
		"sslrootcert=system": {Mode: SSLVerifyFull, CAFile: SystemRoots},
		"sslmode=verify-ca&sslrootcert=r&sslcert=c&sslkey=k&sslnegotiation=direct&channel_binding=require": {
			Mode: SSLVerifyCA, CAFile: "r", CertFile: "c", KeyFile: "k", Negotiation: NegotiateDirect, ChannelBinding: BindingRequire,
		},
	} {
		want.Protocols, want.Ciphers = "secure", "default"
		equal(t, mustLoad(t, Source{URL: "postgres://app@db/app?" + query}).ServerTLS, want)
	}
}
