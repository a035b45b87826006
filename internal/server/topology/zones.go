package topology

import (
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"pooler/internal/observe/stats"
	"pooler/internal/process/panics"
)

// Zones lists the zones of the cached names in order, or none if dns_zone_check_period is off.
func (r *Resolver) Zones() []stats.DNSZone {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.settings.zoneCheckPeriod == 0 {
		return nil
	}
	counts := map[string]int{}
	for name := range r.entries {
		if zone := zoneOf(name); zone != "" {
			counts[zone]++
		}
	}
	var rows []stats.DNSZone
	for _, zone := range slices.Sorted(maps.Keys(counts)) {
		rows = append(rows, stats.DNSZone{Name: zone, Serial: r.serials[zone], Hosts: counts[zone]})
	}
	return rows
}

func zoneOf(name string) string {
	_, zone, _ := strings.Cut(strings.TrimSuffix(name, "."), ".")
	return zone
}

// watchZones asks for each zone's serial number once a period.
func (r *Resolver) watchZones() {
	var timer <-chan time.Time
	var failing map[string]bool // A lasting failure is logged only once.
	for r.sleep(timer, r.settingsChanged) {
		settings := r.currentSettings()
		failed := map[string]bool{}
		for _, zone := range r.Zones() {
			serial, err := uint32(0), errLookupPanicked // These stay if the lookup does not return.
			_ = panics.Catch(r.log, func() { serial, err = lookupSerial(r.ctx, settings.resolvConf, zone.Name) })
			failed[zone.Name] = err != nil
			if err == nil {
				r.noteSerial(zone.Name, serial)
			} else if !failing[zone.Name] && r.ctx.Err() == nil {
				r.log.Warn("DNS zone check failed", zap.String("zone", zone.Name), zap.Error(err))
			}
		}
		timer, failing = nil, failed
		if settings.zoneCheckPeriod > 0 {
			timer = time.After(max(settings.zoneCheckPeriod, minRefresh))
		}
	}
}

// noteSerial has a zone's names looked up again if its serial is new. The first one counts too, as the names are older.
func (r *Resolver) noteSerial(zone string, serial uint32) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if old, known := r.serials[zone]; known && old == serial {
		return
	}
	r.serials[zone] = serial
	for name, entry := range r.entries {
		if zoneOf(name) == zone {
			signal(entry.refresh)
		}
	}
}
