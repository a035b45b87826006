package connstate

import "slices"

// MayProbe reports whether the present transaction is sure to end with a probe, or at least with a look for one.
func (b *Backend) MayProbe() bool {
	return b.client.tracks && (b.suspects.any() || b.holds != 0 || b.asksEverything())
}

// EarlyProbe returns the probe that the transaction will need if it succeeds, or "". Its rows go to AddProbeRow, and its
// success to EarlyProbed. Next then leaves the Probe step out, unless it has come to need other questions.
func (b *Backend) EarlyProbe() string {
	// New code must be read first, and a probe that wipes cannot be taken back.
	if !b.MayProbe() || b.suspects.flags&needsCatalog != 0 || b.shared.denials.get() != 0 || b.Unreadable() {
		return ""
	}
	trial := *b
	trial.accounted = trial.reported
	trial.chooseQuestions()
	if !trial.probe.due {
		return ""
	}
	b.probe = trial.probe
	b.probe.due = false
	return trial.probeSQL()
}

// EarlyProbed follows the success of EarlyProbe's SQL, after the end of the transaction.
func (b *Backend) EarlyProbed() { b.early = b.probe }

// useEarlyProbe follows planProbe.
func (b *Backend) useEarlyProbe() {
	p, early := &b.probe, b.early
	b.early = probe{}
	if p.due && p.questions == early.questions && slices.Equal(slices.Sorted(slices.Values(p.names)), slices.Sorted(slices.Values(early.names))) {
		p.rows, p.size = early.rows, early.size
		b.Probed(nil)
	}
}
