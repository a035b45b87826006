package auth

import (
	"fmt"

	"pooler/internal/auth/hba"
	"pooler/internal/config"
)

// Warnings describes rules that are valid but probably not meant.
func (a *Authenticator) Warnings() []string { return a.warnings }

func warningsAbout(rules *hba.Rules, clientTLS config.TLS) []string {
	warnings := rules.Warnings()
	for _, rule := range rules.All() {
		var warning string
		switch {
		case needsCertificate(rule) && (clientTLS.Mode == config.SSLDisable || clientTLS.CAFile == ""):
			warning = "this rule admits nobody: client certificates need client_tls_sslmode and client_tls_ca_file"
		case rule.Method == hba.Trust && !needsCertificate(rule) && rule.Remote:
			warning = "trust reaches beyond loopback: whoever connects from those addresses logs in with no password"
		default:
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s:%d: %s", rule.File, rule.Line, warning))
	}
	return warnings
}
