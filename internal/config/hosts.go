package config

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Host is one place where a database is served.
type Host struct {
	Name string // Name is a host name, an IP address or a socket's directory. Empty means unix_socket_dir.
	Port int
}

// pairHosts gives each host its port. Its error reads on from the entry's name in a message.
func (d *Database) pairHosts() error {
	names := strings.Split(d.Host, ",")
	if len(d.ports) != 1 && len(d.ports) != len(names) {
		return fmt.Errorf("has %d ports for %d hosts: give one port, or one for each host", len(d.ports), len(names))
	}
	d.Hosts = make([]Host, len(names))
	for i, name := range names {
		d.Hosts[i] = Host{Name: name, Port: d.ports[i%len(d.ports)]}
	}
	d.Port = d.ports[0]
	return nil
}

// serverHost does not quote a wrong value: it is often a pasted URL, password and all.
func serverHost() kind[string] {
	return kind[string]{name: "text", format: verbatim, parse: func(text string) (string, error) {
		text = strings.TrimSpace(text)
		if strings.HasPrefix(text, "/") || strings.HasPrefix(text, "@") {
			return anyText().parse(text)
		}
		if strings.ContainsAny(text, ",/@=[] \x00") || strings.Count(text, ":") == 1 {
			return "", errors.New("write one host name, IP address or absolute socket directory for each server, and give the port as port")
		}
		return text, nil
	}}
}

func serverHosts() kind[string] {
	return kind[string]{name: "list", format: verbatim, fromArray: listText, parse: func(text string) (string, error) {
		names, err := parseEach(text, serverHost())
		return strings.Join(names, ","), err
	}}
}

func ports() kind[[]int] {
	return kind[[]int]{
		name:   "integers",
		parse:  func(text string) ([]int, error) { return parseEach(text, port()) },
		format: func(numbers []int) string { return joinEach(numbers, strconv.Itoa) },
		fromArray: func(items []any) (string, error) {
			return joinEach(items, func(item any) string { return fmt.Sprint(item) }), nil
		},
	}
}

// parseEach splits at commas only, and keeps empty items, as libpq does.
func parseEach[V any](text string, k kind[V]) (values []V, _ error) {
	for item := range strings.SplitSeq(text, ",") {
		value, err := k.parse(item)
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

func joinEach[V any](values []V, format func(V) string) string {
	items := make([]string, len(values))
	for i, value := range values {
		items[i] = format(value)
	}
	return strings.Join(items, ",")
}
