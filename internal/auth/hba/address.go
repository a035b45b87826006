package hba

import (
	"fmt"
	"net"
	"net/netip"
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
	case !strings.ContainsAny(word.text, "/:=") && strings.Trim(word.text, "0123456789.") != "":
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
	addr, err := netip.ParseAddr(text)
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
	mask, err := netip.ParseAddr(next.text)
	if err != nil || mask.BitLen() != addr.BitLen() {
		return nil, fmt.Errorf("%s is not a mask for %s: one host is written %s/%d", next, addr, addr, addr.BitLen())
	}
	return &net.IPNet{IP: addr.AsSlice(), Mask: mask.AsSlice()}, nil
}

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
