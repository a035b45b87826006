//go:build linux

package main

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/BurntSushi/toml"

	"pooler/internal/testlab/pgtest"
)

type kind int

const (
	direct kind = iota
	pgbouncer
	ours
)

// target is what pgbench connects to.
type target struct {
	name     string
	kind     kind
	binary   string
	settings settings // settings override the workload's.
}

func parseVariant(text string) (target, error) {
	parts := strings.Split(text, ",")
	t := target{kind: ours, settings: settings{}}
	t.name, t.binary, _ = strings.Cut(parts[0], "=")
	if t.name == "" || t.binary == "" {
		return t, errors.New("want name=binary[,setting=value...]")
	}
	for _, part := range parts[1:] {
		name, value, ok := strings.Cut(part, "=")
		if !ok {
			return t, fmt.Errorf("%q is not setting=value", part)
		}
		t.settings[name] = value
	}
	return t, nil
}

// config returns the name and the text of the target's configuration file.
func (t target) config(w workload, server *pgtest.Server, port int, authFile string, standbys ...*pgtest.Server) (string, []byte, error) {
	all := settings{
		"listen_addr":             server.Host,
		"listen_port":             strconv.Itoa(port),
		"unix_socket_dir":         "",
		"auth_type":               "trust",
		"auth_file":               authFile,
		"pool_mode":               "transaction",
		"default_pool_size":       strconv.Itoa(poolSize),
		"max_client_conn":         "20000",
		"max_prepared_statements": "200",
	}
	maps.Copy(all, w.shared)
	if t.kind == pgbouncer {
		text := fmt.Appendf(nil, "[databases]\n* = host=%s port=%d dbname=%s\n[pgbouncer]\n", server.Host, server.Port, w.schema.database())
		for _, name := range slices.Sorted(maps.Keys(all)) {
			text = fmt.Appendf(text, "%s = %s\n", name, all[name])
		}
		return "pgbouncer.ini", text, nil
	}
	maps.Copy(all, w.ours)
	maps.Copy(all, t.settings)
	applications := map[string]any{}
	for pattern, section := range w.applications {
		applications[pattern] = tomlTable(section)
	}
	entry := map[string]any{"host": server.Host, "port": server.Port, "dbname": w.schema.database()}
	if w.standbys {
		hosts, ports := []string{server.Host}, []int{server.Port}
		for _, standby := range standbys {
			hosts, ports = append(hosts, standby.Host), append(ports, standby.Port)
		}
		maps.Copy(entry, map[string]any{"host": hosts, "port": ports, "target_session_attrs": "primary", "read_routing": "auto"})
	}
	file := map[string]any{
		"pooler":    tomlTable(all),
		"databases": map[string]any{"*": entry},
	}
	// An older build, to compare with, may not know the section.
	if len(applications) > 0 {
		file["applications"] = applications
	}
	text, err := toml.Marshal(file)
	return "pooler.toml", text, err
}

func tomlTable(section settings) map[string]any {
	typed := map[string]any{}
	for name, value := range section {
		typed[name] = tomlValue(value)
	}
	return typed
}

// tomlValue reads text as a TOML number or boolean where it is one, and otherwise as a string.
func tomlValue(text string) any {
	var line struct{ Value any }
	if _, err := toml.Decode("value = "+text, &line); err != nil {
		return text
	}
	return line.Value
}
