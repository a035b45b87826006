package queue

import (
	"regexp"
	"strings"
)

// These find the parts of a name that differ between one application's processes. The first word keeps a short number,
// since app1 and app2 are more often two applications than two hosts.
var (
	ipv6Address = regexp.MustCompile(`\[[0-9a-f]*:[0-9a-f:.]+(%\w+)?\]|\b[0-9a-f]{0,4}(:[0-9a-f]{0,4}){2,7}\b`)
	domainName  = regexp.MustCompile(`([ :/(=,])[\w-]+(\.[\w-]+){2,}`)
	// Kubernetes ends a pod's name with five random characters, none of which is a vowel.
	laterWord = regexp.MustCompile(`([^[:alnum:]])([[:alpha:]]*\d[[:alnum:]]*|[b-df-hj-np-tv-xz]{5,}\b)`)
	number    = regexp.MustCompile(`^\d+\b|^[0-9a-f]{8,}\b|\d{3,}`)

	severalParts = regexp.MustCompile(`#([ :._/-]*#)+`)
	lastPart     = regexp.MustCompile(`[ :._/-]*(#|\(#\)|\[#\])$`)
)

// CommonName returns what an application_name has in common with those that differ only by a host, a process ID or a
// port. Such a part is left out at the end, and becomes # elsewhere.
func CommonName(name string) string {
	if !strings.ContainsAny(name, "0123456789@.:-") {
		return name
	}
	if before, _, _ := strings.Cut(name, "@"); before != "" {
		name = before
	}
	name = ipv6Address.ReplaceAllString(name, "#")
	name = domainName.ReplaceAllString(name, "${1}#")
	name = laterWord.ReplaceAllString(name, "${1}#")
	name = number.ReplaceAllString(name, "#")
	name = severalParts.ReplaceAllString(name, "#")
	if shortened := lastPart.ReplaceAllString(name, ""); shortened != "" {
		return shortened
	}
	return name
}
