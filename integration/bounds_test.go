package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// series returns the format filled in with each number from first up to, but not including, end.
func series(format string, first, end int) (texts []string) {
	for n := first; n < end; n++ {
		texts = append(texts, fmt.Sprintf(format, n))
	}
	return texts
}

// inBatches sends each text's messages, with a Sync after every thousand, and allows no error.
func (c *client) inBatches(texts []string, messages func(text string) message) {
	c.t.Helper()
	for chunk := range slices.Chunk(texts, 1000) {
		var batch message
		for _, text := range chunk {
			batch = append(batch, messages(text)...)
		}
		c.send(batch, syncMessage())
		c.succeeds()
	}
}

func TestAStartupPacketMayBeAsLongAsPostgreSQLAllows(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	ofSize := func(body int) target {
		rest := len(p.with("app.note", "").startupMessage()) - 4
		return p.with("app.note", strings.Repeat("x", body-rest))
	}
	ofSize(10_000).connect().exec("SELECT 1")
	ofSize(10_001).beginLogin().dies("08P01", "length of startup packet")
}

func TestAMessageOverMaxPacketSizeIsRefusedAtItsHeader(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"max_packet_size": 1000}})
	c := p.connect()
	c.exec("SELECT 1" + strings.Repeat(" ", 1000-len(query("SELECT 1"))))
	c.send(frame("Q", 1000, ""))
	c.dies("54000", "max_packet_size")
}

func TestAClientHasAtMost200000Statements(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	c, holder := p.connect(), p.connect()
	c.batch(parse("first", "SELECT 1"))
	// While no backend is free, the pooler acknowledges these itself, which is much quicker.
	holder.hold()
	for chunk := range slices.Chunk(series("s%d", 1, 200_000), 1000) {
		var batch message
		for _, name := range chunk {
			batch = append(append(batch, parse(name, "SELECT 1")...), syncMessage()...)
		}
		c.send(batch)
		equal(t, "acknowledged", len(c.ready(len(chunk)).ofKind('1')), len(chunk))
	}
	c.send(parse("more", "SELECT 1"), syncMessage())
	p.awaitPools("cl_waiting", 1)
	holder.exec("COMMIT")
	contains(t, c.ready(1).failure().Message, "at most 200000 prepared statements")
	equal(t, "PREPARE", c.query("PREPARE more AS SELECT 1").failure().Code, "54000")
	equal(t, "an unnamed statement", c.batch(oneShot("SELECT 2")).value(), "2")
	equal(t, "one in another's place", c.batch(closeStatement("first"), parse("more", "SELECT 3"), run("more")).value(), "3")
}

func TestSettingsTooLargeToCarryPinUntilTheyAreReset(t *testing.T) {
	settings := func(first, end int) string { return strings.Join(series("SET app.s%d = 1", first, end), ";") }
	large := func(name string) string {
		return "SELECT 1 FROM set_config('" + name + "', repeat('x', 5000000), false)"
	}
	var allowed []string
	for n := 0; n < 2000; n += 200 {
		allowed = append(allowed, settings(n, n+200))
	}
	each(t, map[string][]string{
		"2000 settings": append(allowed, settings(2000, 2001)),
		"8388608 bytes": {large("app.a"), large("app.b")},
		"one of 40 MB":  {"SET app.s1 = 1", "SELECT 1 FROM set_config('app.a', repeat('x', 40000000), false)"},
	}, func(t *testing.T, requests []string) {
		const sizes = "SELECT length(concat(current_setting('app.s1', true), current_setting('app.s2000', true), current_setting('app.a', true)))"
		p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
		c, direct := p.connect(), p.db.direct().connect()
		for _, sql := range requests {
			equal(t, "pins", len(p.pins()), 0)
			c.exec(sql)
			direct.exec(sql)
		}
		hasValues(t, p.showOne("PINS", "user", "app"), row{"reason": "settings too large to carry"})
		equal(t, "what the client finds", c.value(sizes), direct.value(sizes))
		equal(t, "what another client finds", p.connect().value(sizes), "0")
		c.exec("RESET ALL")
		p.awaitNoPin()
		equal(t, "what is left", c.value(sizes), "0")
	})
}

func TestAConsoleQueryOver1MiBIsRefusedAtItsHeader(t *testing.T) {
	t.Parallel()
	c := startPooler(t, nil).console()
	c.exec("SHOW VERSION" + strings.Repeat(" ", megabyte-100))
	c.send(frame("Q", megabyte+100, ""))
	c.dies("08P01", "length")
}

func TestDistinctStatementsThatAreClosedLeaveNothingBehind(t *testing.T) {
	inBoundedMemory(t, func(_ *pooler, c *client, _ func()) {
		c.inBatches(series("SELECT %d --"+strings.Repeat("x", 400), 0, 100_000), func(sql string) message {
			return slices.Concat(parse("s", sql), closeStatement("s"))
		})
	})
}
