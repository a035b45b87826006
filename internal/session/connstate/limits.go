package connstate

import (
	"slices"

	"pooler/internal/sql/sqlscan"
)

// These bound what is carried, because one client's state lives in a process that serves all. The state has committed
// by the time that it is seen. So what passes a limit stays on the backend, and pins it.
const (
	maxChannels     = 50_000
	maxSettings     = 2_000
	maxSettingBytes = 8 << 20

	// MaxProbeRow is the size of the largest row that AddProbeRow takes. A larger one goes to SkipProbeRow.
	MaxProbeRow = 2*maxSettingBytes + 1<<10
)

// SkipProbeRow notes a setting whose value is too large to read.
func (b *Backend) SkipProbeRow() { b.probe.size += MaxProbeRow }

// askAboutUncarried lets a RESET end the pin of settings that are too large.
func (b *Backend) askAboutUncarried(p *probe) {
	if b.holds&holdsLargeSettings != 0 && (b.suspects.resets || b.suspects.flags&sqlscan.SetsListed != 0) {
		p.names, p.listed, p.asksUncarried = append(p.names, b.uncarried...), true, true
	}
}

// mayCarry reports whether the settings that a probe has found are within the limits, and are all that there are.
func (b *Backend) mayCarry(values map[string]string) bool {
	p, size := &b.probe, 0
	for name, value := range values {
		size += len(name) + len(value)
	}
	complete := b.holds&holdsLargeSettings == 0 || p.asksUncarried
	if complete && len(values) <= maxSettings && max(size, p.size) <= maxSettingBytes {
		b.holds &^= holdsLargeSettings
		b.uncarried = nil
		return true
	}
	b.holds |= holdsLargeSettings
	b.hasUnknown = true
	b.uncarried = slices.Compact(slices.Sorted(slices.Values(slices.Concat(b.uncarried, p.names))))
	if len(b.uncarried) > 2*maxSettings {
		b.uncarried = nil
		b.holds |= holdsSetting
	}
	return false
}
