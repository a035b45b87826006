package proxy

import (
	"strconv"
	"strings"
	"testing"

	"pooler/internal/config"
)

func TestTheFallbackForgetsItsOldestUnusedDatabaseAndRefusesWhenAllAreInUse(t *testing.T) {
	p := &Proxy{databases: map[string]*database{}}
	p.current.Store(&generation{Config: new(config.Config)})
	for n := range 10_000 {
		name := strconv.Itoa(n)
		p.databases[name] = &database{name: name, entry: &config.Database{Auto: true}, clients: 1}
	}
	if err := p.makeRoomFor("new"); err == nil || !strings.Contains(err.Error(), "at most 10000 databases") {
		t.Errorf("a new name got %v", err)
	}
	if err := p.makeRoomFor("7"); err != nil {
		t.Errorf("a name in use got %v", err)
	}
	older, newer := p.databases["1"], p.databases["2"]
	older.clients, newer.clients, newer.usedAt = 0, 0, 1
	if err := p.makeRoomFor("new"); err != nil || p.databases["1"] != nil || p.databases["2"] == nil {
		t.Errorf("got %v, and kept %d databases", err, len(p.databases))
	}
}
