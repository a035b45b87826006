package integration

import (
	"bytes"
	"strings"
	"testing"
)

const (
	copyIn  = "COPY events FROM STDIN"
	copyOut = "COPY fruit TO STDOUT"
)

// copyScript starts a COPY with start, waits for CopyInResponse, sends rest and checks what was stored.
func copyScript(start []message, rest ...message) script {
	return func(s *scriptRun) {
		a := s.client()
		a.send(start...)
		a.until('G')
		a.send(rest...)
		a.ready(1)
		s.client().query(countEvents)
		a.query("SELECT 'still in step'")
	}
}

func TestCopyInBehavesAsDirect(t *testing.T) {
	simple := []message{query(copyIn)}
	extended := []message{oneShot(copyIn), syncMessage()} // as libpq sends it: the server ignores this Sync
	compareAll(t, nil, map[string]script{
		"simple":                         copyScript(simple, copyData("1\n2"), copyData("0\n"), copyDone()),
		"simple with CopyFail":           copyScript(simple, copyData("1\n"), copyFail()),
		"simple with stray Sync":         copyScript(simple, copyData("1\n"), syncMessage(), flush(), copyData("2\n"), copyDone()),
		"simple with a bad row":          copyScript(simple, copyData("pear\n"), copyData("2\n"), copyDone()),
		"simple and large":               copyScript(simple, bytes.Repeat(copyData(strings.Repeat("12345\n", 10_000)), 10), copyDone()),
		"extended":                       copyScript(extended, copyData("1\n"), copyDone(), syncMessage()),
		"extended with CopyFail":         copyScript(extended, copyData("1\n"), copyFail(), syncMessage()),
		"extended with stray Sync":       copyScript(extended, syncMessage(), copyData("1\n"), syncMessage(), copyDone(), syncMessage()),
		"extended with a bad row":        copyScript(extended, copyData("pear\n"), copyData("2\n"), copyDone(), syncMessage()),
		"extended without early Sync":    copyScript([]message{oneShot(copyIn), flush()}, copyData("1\n"), copyDone(), syncMessage()),
		"extended and the batch goes on": copyScript(extended, copyData("1\n"), copyDone(), oneShot(divideByZero), syncMessage()),
		"two copies in a single query":   copyScript([]message{query(copyIn + ";" + copyIn)}, copyData("1\n"), copyDone(), copyData("2\n"), copyDone()),
		"data sent without waiting": func(s *scriptRun) {
			a := s.client()
			a.send(query(copyIn), copyData("1\n"), copyDone(),
				oneShot(copyIn), syncMessage(), copyData("2\n"), copyDone(), syncMessage(), query(countEvents))
			a.ready(3)
		},
		"a copy that never starts counts both Syncs": func(s *scriptRun) {
			a := s.client()
			a.send(oneShot("COPY absent FROM STDIN"), syncMessage(), copyData("1\n"), copyDone(), syncMessage())
			a.ready(2)
			a.query(countEvents)
		},
		"late data does not enter another client's copy": func(s *scriptRun) {
			a, b := s.client(), s.client()
			a.send(query(copyIn), copyData("pear\n"))
			a.ready(1)
			b.send(query(copyIn))
			b.until('G')
			a.send(copyData("100\n"), copyDone())
			b.send(copyData("1\n"), copyDone())
			b.ready(1)
			a.query(countEvents)
		},
	})
}

func TestCopyOutBehavesAsDirect(t *testing.T) {
	compareAll(t, nil, map[string]script{
		"simple": func(s *scriptRun) {
			s.client().query(copyOut, copyOut+" (FORMAT binary); SELECT 1", "COPY (SELECT generate_series(1, 20000)) TO STDOUT")
		},
		"extended": func(s *scriptRun) {
			s.client().batch(oneShot(copyOut), parse("s", copyOut), describe("s"), run("s"), oneShot("SELECT 1"))
		},
		"failing halfway": func(s *scriptRun) {
			a, sql := s.client(), "COPY (SELECT 6 / n FROM generate_series(3, 0, -1) n) TO STDOUT"
			a.query(sql)
			a.batch(oneShot(sql), oneShot("SELECT 1"))
		},
	})
}
