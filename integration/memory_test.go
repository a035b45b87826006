package integration

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"os"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"
)

const megabyte = 1 << 20

// status returns the first word of a field in Linux's description of the process.
func (p *pooler) status(field string) string {
	p.t.Helper()
	text, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", p.cmd.Process.Pid))
	must(p.t, err)
	return string(regexp.MustCompile(field + `:\s*(\S+)`).FindSubmatch(text)[1])
}

func (p *pooler) kilobytes(field string) int {
	p.t.Helper()
	n, err := strconv.Atoi(p.status(field))
	must(p.t, err)
	return n
}

// inBoundedMemory fails if a large transfer makes the pooler grow. The transfer calls meanwhile when stalled halfway.
// These tests are not parallel, because PostgreSQL does hold the whole value.
func inBoundedMemory(t *testing.T, transfer func(p *pooler, c *client, meanwhile func())) {
	p := startPooler(t, config{"pooler": {"default_pool_size": 2}})
	c, bystander := p.connect(), p.connect()
	c.exec("SELECT 1")
	before := p.kilobytes("VmRSS")
	transfer(p, c, func() {
		for range 20 {
			equal(t, "the bystander's result", bystander.value("SELECT 42"), "42")
		}
	})
	// The race detector's shadow memory would be counted.
	if growth := p.kilobytes("VmHWM") - before; growth >= 32<<10 && !raceEnabled() {
		t.Errorf("the pooler grew by %d kB", growth)
	}
}

func TestA100MBParameterIsStreamed(t *testing.T) {
	inBoundedMemory(t, func(_ *pooler, c *client, meanwhile func()) {
		const size = 100 * megabyte
		start := binary.BigEndian.AppendUint32([]byte("\x00s\x00\x00\x00\x00\x01"), size)
		c.send(parse("s", "SELECT octet_length($1::text)"), frame("B", uint32(4+len(start)+size+2), string(start)))
		piece := bytes.Repeat([]byte("x"), megabyte)
		for i := range 100 {
			c.send(piece)
			if i == 50 {
				meanwhile()
			}
		}
		equal(t, "length", c.batch([]byte{0, 0}, execute("", 0)).value(), strconv.Itoa(size))
	})
}

// drain reads a result without keeping it, and returns the bytes in its rows.
func drain(c *client) (total int) {
	for {
		kind, size, err := c.header()
		must(c.t, err)
		_, err = c.in.Discard(size)
		must(c.t, err)
		switch kind {
		case 'D':
			total += size - 6 // the column count and the one length
		case 'Z':
			return total
		}
	}
}

func TestALargeResultWaitsForItsReader(t *testing.T) {
	for name, shape := range map[string]struct{ rows, width int }{
		"one row of 100 MB": {1, 100 * megabyte},
		"500 MB of rows":    {8000, 64 << 10},
	} {
		t.Run(name, func(t *testing.T) {
			inBoundedMemory(t, func(p *pooler, c *client, meanwhile func()) {
				c.send(query(fmt.Sprintf("SELECT repeat(repeat('x', 1024), %d) FROM generate_series(1, %d)", shape.width/1024, shape.rows)))
				p.db.awaitBackends("wait_event = 'ClientWrite' AND query_start < now() - interval '1 s'", 1)
				meanwhile()
				equal(t, "bytes received", drain(c), shape.rows*shape.width)
			})
		})
	}
}

// Each request is sent after the last has run. The client then holds no backend, so the pooler itself must stop reading.
func TestAClientThatNeverReadsIsHeldBack(t *testing.T) {
	inBoundedMemory(t, func(p *pooler, c *client, meanwhile func()) {
		const width, most = 7000, 64 * megabyte / 7000
		hasRun := func(n int) bool {
			for start := time.Now(); time.Since(start) < time.Second; {
				if p.db.admin.value("SELECT last_value FROM runs WHERE is_called") == strconv.Itoa(n) {
					return true
				}
			}
			return false
		}
		sent := 0
		for running := true; running; running = hasRun(sent) {
			sent++
			if sent > most {
				t.Fatal("the pooler still takes requests")
			}
			c.send(query(fmt.Sprintf("SELECT repeat('x', %d) WHERE nextval('runs') > 0", width)))
		}
		meanwhile()
		for range sent {
			equal(t, "bytes received", drain(c), width)
		}
	})
}

func TestAnAnnouncedLengthAllocatesNothing(t *testing.T) {
	inBoundedMemory(t, func(p *pooler, _ *client, meanwhile func()) {
		for _, kind := range []string{"Q", "P", "B", "d", "F"} {
			c := p.connect()
			c.send(frame(kind, 900*megabyte, "\x00\x00"))
			meanwhile()
			c.vanish()
		}
	})
}

func TestAHugeParseIsHeldAtMostTwice(t *testing.T) {
	const size = 100 * megabyte
	sql := "SELECT 7 --" + strings.Repeat("x", size)
	for _, name := range []string{"", "named"} {
		p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
		equal(t, "the result", p.connect().batch(parse(name, sql), run(name)).value(), "7")
		if peak := p.kilobytes("VmHWM") << 10; peak >= size*5/2 && !raceEnabled() {
			t.Errorf("the statement %q took %d bytes", name, peak)
		}
	}
}
