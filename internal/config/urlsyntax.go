package config

import (
	"errors"
	"maps"
	"net/url"
	"strings"
)

// urlParameters holds a URL as libpq's connection parameters, by name.
type urlParameters map[string]string

var errMalformedURL = errors.New("write " + urlShape + ", with any / or % in the password percent-encoded")

// parseURL follows libpq's grammar, which net/url cannot: it has lists of hosts, and any character stands for itself
// unless it ends its own part. A query parameter overrides the same part of the URL.
func parseURL(text string) (urlParameters, error) {
	scheme, rest, _ := strings.Cut(text, "://")
	if !strings.EqualFold(scheme, "postgres") && !strings.EqualFold(scheme, "postgresql") {
		return nil, errMalformedURL
	}
	login, rest := cutLogin(rest)
	rest, query, _ := strings.Cut(rest, "?")
	servers, database, _ := strings.Cut(rest, "/")
	// This is what a password with a slash looks like. Its pieces would be logged as the names of a host and a database.
	_, afterAt, hasAt := strings.Cut(database, "@")
	if hasAt && (login == "" || strings.Contains(afterAt, "/")) {
		return nil, errMalformedURL
	}
	hosts, ports, err := splitServers(servers)
	if err != nil {
		return nil, err
	}
	user, password, _ := strings.Cut(login, ":")
	parameters := urlParameters{}
	for name, encoded := range map[string]string{"user": user, "password": password, "host": hosts, "port": ports, "dbname": database} {
		parameters[name], err = url.PathUnescape(encoded)
		if err != nil {
			return nil, errMalformedURL
		}
	}
	overrides, err := parseURLQuery(query)
	maps.Copy(parameters, overrides)
	return parameters, err
}

// cutLogin takes "user:password@" off the text. Unlike libpq, it lets the password hold an @, and takes an @ in the
// parameters of a URL that has no path for what it is.
func cutLogin(text string) (login, rest string) {
	beforePath, _, _ := strings.Cut(text, "/")
	end := strings.LastIndex(beforePath[:startOfParameters(beforePath)], "@")
	if end < 0 {
		return "", text
	}
	return text[:end], text[end+1:]
}

// startOfParameters returns the place of the first ? that a known parameter follows, or else the text's length.
func startOfParameters(text string) int {
	meanings := urlMeanings()
	for i := range len(text) {
		if text[i] != '?' {
			continue
		}
		name, _, hasValue := strings.Cut(text[i+1:], "=")
		if _, known := meanings[name]; known && hasValue {
			return i
		}
	}
	return len(text)
}

// splitServers turns "a:1,[::1]" into "a,::1" and "1,".
func splitServers(servers string) (hostList, portList string, _ error) {
	var hosts, ports []string
	for server := range strings.SplitSeq(servers, ",") {
		host, port, _ := strings.Cut(server, ":")
		if bracketed, isIPv6 := strings.CutPrefix(server, "["); isIPv6 {
			address, after, closed := strings.Cut(bracketed, "]")
			if !closed || address == "" || after != "" && after[0] != ':' {
				return "", "", errMalformedURL
			}
			host, port = address, strings.TrimPrefix(after, ":")
		}
		if strings.Trim(port, "0123456789") != "" {
			return "", "", errMalformedURL
		}
		hosts = append(hosts, host)
		ports = append(ports, port)
	}
	return strings.Join(hosts, ","), strings.Join(ports, ","), nil
}

// parseURLQuery leaves a plus sign as it is. The last value of a parameter wins.
func parseURLQuery(query string) (urlParameters, error) {
	parameters := urlParameters{}
	for item := range strings.FieldsFuncSeq(query, func(r rune) bool { return r == '&' }) {
		encodedName, encodedValue, _ := strings.Cut(item, "=")
		name, nameErr := url.PathUnescape(encodedName)
		value, valueErr := url.PathUnescape(encodedValue)
		if nameErr != nil || valueErr != nil {
			return nil, errMalformedURL
		}
		switch {
		case name == "ssl" && value == "true", name == "requiressl" && strings.HasPrefix(value, "1"):
			name, value = "sslmode", "require"
		case name == "requiressl":
			name, value = "sslmode", "prefer"
		}
		parameters[name] = value
	}
	return parameters, nil
}
