package hba

import (
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strconv"
	"strings"
)

// addresses matches a line's address field. The caller must unmap an IPv4-mapped address first.
type addresses func(net.IP) matchResult

func (r *reader) parseAddress(l *line) (match addresses, remote bool, err error) {
	word, err := l.word("address")
	if err != nil {
		return nil, false, err
	}
	switch {
	case word.is("all"):
		return func(net.IP) matchResult { return yes }, true, nil
	case word.is("samehost"):
		return onInterface(func(own *net.IPNet, ip net.IP) bool { return own.IP.Equal(ip) }), false, nil
	case word.is("samenet"):
		return onInterface((*net.IPNet).Contains), true, nil
	case strings.EqualFold(word.text, "localhost"):
		return func(ip net.IP) matchResult {
			return matchIf(ip.Equal(net.IPv4(127, 0, 0, 1)) || ip.Equal(net.IPv6loopback))
		}, false, nil
	case !strings.ContainsAny(word.text, "/:=") && strings.Trim(word.text, "0123456789.") != "" && !cNumbers.MatchString(word.text):
		r.warn(*l, "host name %s is not looked up: %s", word, failsClosed)
		return func(net.IP) matchResult { return maybe }, true, nil
	}
	network, err := parseNetwork(word, l)
	if err != nil {
		return nil, false, err
	}
	if base := network.IP.Mask(network.Mask); !base.Equal(network.IP) {
		network.IP = base
		r.warn(*l, "address %s has bits set beyond its mask: it stands for all of %s", word, network)
	}
	ones, _ := network.Mask.Size() // A mask with gaps gives 0.
	remote = !network.IP.IsLoopback() || ones < 8
	return func(ip net.IP) matchResult { return matchIf(network.Contains(ip)) }, remote, nil
}

// parseNetwork returns a net.IPNet because that allows masks with gaps, and reads ::ffff:10.0.0.0/104 as IPv4.
func parseNetwork(word token, l *line) (*net.IPNet, error) {
	text, length, isCIDR := strings.Cut(word.text, "/")
	addr, err := parseIP(text)
	if err != nil {
		return nil, fmt.Errorf("%s is not an IP address", word)
	}
	if isCIDR {
		bits, err := strconv.Atoi(length)
		if err != nil || bits < 0 || bits > addr.BitLen() {
			return nil, fmt.Errorf("the mask of %s must be a number from 0 to %d", word, addr.BitLen())
		}
		return &net.IPNet{IP: addr.AsSlice(), Mask: net.CIDRMask(bits, addr.BitLen())}, nil
	}
	next, err := l.word("mask")
	if err != nil {
		return nil, err
	}
	mask, err := parseIP(next.text)
	if err != nil || mask.BitLen() != addr.BitLen() {
		return nil, fmt.Errorf("%s is not a mask for %s: one host is written %s/%d", next, addr, addr, addr.BitLen())
	}
	return &net.IPNet{IP: addr.AsSlice(), Mask: mask.AsSlice()}, nil
}

// parseIP also takes what PostgreSQL takes through C's inet_aton: an IPv4 address of fewer than four numbers, of which
// the last fills the remaining bytes, and numbers in octal or hexadecimal. So 0 is 0.0.0.0, and 127.1 is 127.0.0.1.
func parseIP(text string) (netip.Addr, error) {
	addr, notStandard := netip.ParseAddr(text)
	numbers := strings.Split(text, ".")
	// Go reads 1_0, 0b1 and 0o7 as numbers, but C does not.
	if notStandard == nil || len(numbers) > net.IPv4len || !cNumbers.MatchString(text) {
		return addr, notStandard
	}
	var value uint64
	for i, number := range numbers {
		bits := 8
		if i == len(numbers)-1 {
			bits = 32 - 8*i
		}
		n, err := strconv.ParseUint(number, 0, bits)
		if err != nil {
			return addr, notStandard
		}
		value = value<<bits | n
	}
	var bytes [net.IPv4len]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(value))
	return netip.AddrFrom4(bytes), nil
}

var cNumbers = regexp.MustCompile(`^((\d+|0[xX][[:xdigit:]]+)(\.|$))+$`)

// onInterface asks at each login, as PostgreSQL does, because interfaces come and go.
func onInterface(covers func(own *net.IPNet, ip net.IP) bool) addresses {
	return func(ip net.IP) matchResult {
		interfaces, err := net.InterfaceAddrs()
		if err != nil {
			return maybe
		}
		for _, addr := range interfaces {
			if own, ok := addr.(*net.IPNet); ok && covers(own, ip) {
				return yes
			}
		}
		return no
	}
}
