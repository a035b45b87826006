package auth

import (
	"fmt"
	"net"
	"slices"
	"strings"

	"pooler/internal/config"
	"pooler/internal/hba"
)

// Warnings describes rules that are valid but probably not meant.
func (a *Authenticator) Warnings() []string { return a.warnings }

func warningsAbout(rules *hba.Rules, clientTLS config.TLS) []string {
	warnings := rules.Warnings()
	for _, rule := range rules.All() {
		var doubt string
		switch {
		case needsCertificate(rule) && (clientTLS.Mode == config.SSLDisable || clientTLS.CAFile == ""):
			doubt = "this rule admits nobody: client certificates need client_tls_sslmode and client_tls_ca_file"
		case rule.Method == hba.Trust && !needsCertificate(rule) && !trustsOnlyThisHost(rule):
			doubt = "trust reaches beyond loopback: whoever connects from those addresses logs in with no password"
		default:
			continue
		}
		warnings = append(warnings, fmt.Sprintf("%s:%d: %s", rule.File, rule.Line, doubt))
	}
	return warnings
}

// trustsOnlyThisHost looks at the rule's line, where the address precedes the method. In doubt it says no.
func trustsOnlyThisHost(rule *hba.Rule) bool {
	text, err := config.ReadText(rule.File)
	lines := strings.Split(text, "\n")
	if err != nil || rule.Line > len(lines) {
		return false
	}
	words := strings.Fields(strings.NewReplacer(`"`, "", "#", " #").Replace(lines[rule.Line-1]))
	method := slices.Index(words, "trust")
	if method < 2 || words[0] == "local" {
		return slices.Index(words, "local") == 0
	}
	address := words[method-1]
	if _, network, err := net.ParseCIDR(address); err == nil {
		return network.IP.IsLoopback()
	}
	if mask := net.ParseIP(address); mask != nil {
		return net.ParseIP(words[method-2]).Mask(net.IPMask(mask)).IsLoopback()
	}
	return address == "localhost" || address == "samehost"
}
