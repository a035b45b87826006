package integration

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
)

// frame is a message whose length need not be true.
func frame(kind string, length uint32, body string) message {
	return append(binary.BigEndian.AppendUint32([]byte(kind), length), body...)
}

func TestABadStartupPacketEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	p := startPooler(t, nil)
	bystander := p.connect()
	for name, packet := range map[string]message{
		"HTTP":         []byte("GET / HTTP/1.1\r\n\r\n"),
		"too short":    frame("", 3, "\x00\x03\x00\x00"),
		"too long":     frame("", 1<<30, "\x00\x03\x00\x00"),
		"negative":     frame("", 1<<32-1, "\x00\x03\x00\x00"),
		"version 9":    frame("", 9, "\x00\x09\x00\x00\x00"),
		"no user":      frame("", 9, "\x00\x03\x00\x00\x00"),
		"unterminated": frame("", 16, "\x00\x03\x00\x00user\x00app"),
		"short cancel": frame("", 10, "\x04\xd2\x16\x2e\x00\x00"),
	} {
		t.Log(name)
		c := p.dial()
		c.send(packet)
		equal(t, "logins", len(c.untilClosed().ofKind('Z')), 0)
		bystander.exec("SELECT 1")
	}
}

func TestABadMessageEndsOnlyItsConnection(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	bystander := p.connect()
	for name, bad := range map[string]message{
		"unknown type":    frame("?", 4, ""),
		"length too low":  frame("Q", 3, ""),
		"negative length": frame("P", 1<<32-1, ""),
		"huge Sync":       frame("S", 1<<30, ""),
		"huge Describe":   frame("D", 1<<30, "S"),
	} {
		for _, before := range []string{"SELECT 1", "BEGIN; INSERT INTO events VALUES (1)"} {
			t.Log(name, "after", before)
			c := p.connect()
			c.exec(before)
			c.send(bad)
			c.untilClosed()
			equal(t, "rows stored", bystander.value(countEvents), "0")
		}
	}
}

func TestMangledMessagesHarmNobodyElse(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"default_pool_size": 1}})
	bystander := p.connect()
	bystander.batch(parse("s", findFruit))
	random := rand.New(rand.NewPCG(1, 0))
	for range 150 {
		stream := slices.Concat(parse("s", findFruit, int4OID), describe("s"), run("s", "1"), closeStatement("s"), syncMessage(), query("SELECT 1"))
		stream[random.IntN(len(stream))] = []byte{0, 1, 'x', 0xff}[random.IntN(4)]
		c := p.connect()
		c.send(stream[:len(stream)-random.IntN(30)])
		_ = c.conn.(*net.TCPConn).CloseWrite() // fails if the pooler has hung up already
		c.untilClosed()
		equal(t, fmt.Sprintf("the bystander's result after %q", stream), bystander.batch(run("s", "2")).value(), "2")
	}
}
