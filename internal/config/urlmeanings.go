package config

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
)

// A urlMeaning says what the pooler does with one of libpq's parameters. The zero value is for those that
// urlParameters.complete or setTLS have dealt with.
type urlMeaning struct {
	ofDatabase bool   // ofDatabase means that it is the database's setting of the same name.
	global     string // global is the setting that it stands for.
	respell    func(value string) string

	// A parameter that the pooler lacks is refused if it protects the connection or changes its kind, and otherwise
	// ignored. Either way, the harmless values ask for what the pooler does anyway.
	refused, ignored bool
	harmless         []string
}

// urlMeanings has every parameter of libpq 18.
func urlMeanings() map[string]urlMeaning {
	database, ignored, refused := urlMeaning{ofDatabase: true}, urlMeaning{ignored: true}, urlMeaning{refused: true}
	return map[string]urlMeaning{
		"host": database, "dbname": database, "user": database, "password": database,
		"options": database, "application_name": database, "target_session_attrs": database,
		"port":               {ofDatabase: true, respell: withDefaultPorts},
		"client_encoding":    {ofDatabase: true, harmless: []string{"auto"}},
		"load_balance_hosts": {ofDatabase: true, harmless: []string{"random"}},

		"connect_timeout":     {global: "server_connect_timeout", respell: atLeastZero},
		"keepalives":          {global: "tcp_keepalive", respell: zeroOrOne},
		"keepalives_idle":     {global: "tcp_keepidle", respell: atLeastZero},
		"keepalives_interval": {global: "tcp_keepintvl", respell: atLeastZero},
		"keepalives_count":    {global: "tcp_keepcnt", respell: atLeastZero},
		"tcp_user_timeout":    {global: "tcp_user_timeout", respell: atLeastZero},
		"sslmode":             {global: "server_tls_sslmode"},
		"sslrootcert":         {global: "server_tls_ca_file"},
		"sslcert":             {global: "server_tls_cert_file"},
		"sslkey":              {global: "server_tls_key_file"},
		"sslnegotiation":      {global: "server_tls_sslnegotiation"},
		"channel_binding":     {global: "server_tls_channel_binding"},
		"require_auth":        {global: "server_require_auth"},

		"service": {}, "passfile": {}, "hostaddr": {}, "fallback_application_name": {},
		"ssl_min_protocol_version": {}, "ssl_max_protocol_version": {},

		"sslsni":         {ignored: true, harmless: []string{"1"}},
		"sslcompression": {ignored: true, harmless: []string{"0"}},
		"gssdelegation":  {ignored: true, harmless: []string{"0"}},
		"sslpassword":    ignored, "sslkeylogfile": ignored, "krbsrvname": ignored, "gsslib": ignored,
		"oauth_issuer": ignored, "oauth_client_id": ignored, "oauth_client_secret": ignored, "oauth_scope": ignored,

		"gssencmode":           {refused: true, harmless: []string{"disable", "prefer"}},
		"sslcertmode":          {refused: true, harmless: []string{"disable", "allow"}},
		"replication":          {refused: true, harmless: []string{"0", "false", "off", "no"}},
		"min_protocol_version": {refused: true, harmless: []string{"3.0"}},
		"max_protocol_version": {refused: true, harmless: []string{"3.0", "3.2", "latest"}},
		"sslcrl":               refused, "sslcrldir": refused, "requirepeer": refused,
		"scram_client_key": refused, "scram_server_key": refused,
	}
}

func withDefaultPorts(list string) string {
	return joinEach(strings.Split(list, ","), func(port string) string { return cmp.Or(port, "5432") })
}

// atLeastZero follows libpq, for which a negative time or count is the same as 0.
func atLeastZero(value string) string {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil {
		return value
	}
	return strconv.Itoa(max(n, 0))
}

func zeroOrOne(value string) string {
	n, err := strconv.Atoi(strings.TrimSpace(value))
	if err != nil {
		return value
	}
	return boolean().format(n != 0)
}

// setTLS applies the TLS parameters that depend on one another.
func (p urlParameters) setTLS(settings *TLS) error {
	if p["sslrootcert"] == SystemRoots && p["sslmode"] == "" { // This is as in libpq.
		settings.Mode = SSLVerifyFull
	}
	if p["sslcertmode"] == "disable" {
		settings.CertFile, settings.KeyFile = "", ""
	}
	oldest, newest := p["ssl_min_protocol_version"], p["ssl_max_protocol_version"]
	if oldest == "" && newest == "" {
		return nil
	}
	libpqNames := []string{"tlsv1", "tlsv1.1", "tlsv1.2", "tlsv1.3"}
	ourNames := []string{"tlsv1.0", "tlsv1.1", "tlsv1.2", "tlsv1.3"}
	first := slices.Index(libpqNames, strings.ToLower(cmp.Or(oldest, "tlsv1.2")))
	last := slices.Index(libpqNames, strings.ToLower(cmp.Or(newest, "tlsv1.3")))
	if first < 0 || last < first {
		return errors.New("its ssl_min_protocol_version and ssl_max_protocol_version must be a range within TLSv1 to TLSv1.3")
	}
	settings.Protocols = strings.Join(ourNames[first:last+1], ",")
	return nil
}
