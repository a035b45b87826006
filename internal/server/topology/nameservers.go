package topology

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/miekg/dns"

	"pooler/internal/config"
)

// nameServers is a resolv.conf file. Its Servers have ports.
type nameServers struct{ *dns.ClientConfig }

// Check reports a resolv_conf with which every lookup would fail.
func Check(settings *config.Settings) error {
	if settings.ResolvConf == "" {
		return nil
	}
	if _, err := readNameServers(settings.ResolvConf); err != nil {
		return fmt.Errorf("resolv_conf: %w", err)
	}
	return nil
}

func readNameServers(path string) (nameServers, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nameServers{}, err
	}
	text := strings.TrimPrefix(string(data), "\uFEFF")
	file, err := dns.ClientConfigFromReader(strings.NewReader(text))
	if err != nil {
		return nameServers{}, fmt.Errorf("%s: %w", path, err)
	}
	if len(file.Servers) == 0 {
		return nameServers{}, fmt.Errorf("%s: no nameserver line", path)
	}
	for i, server := range file.Servers {
		if _, err := netip.ParseAddr(server); err == nil {
			file.Servers[i] = net.JoinHostPort(server, file.Port)
		}
		if _, err := netip.ParseAddrPort(file.Servers[i]); err != nil {
			return nameServers{}, fmt.Errorf("%s:%d: nameserver %q is not an IP address", path, nameServerLine(text, i), server)
		}
	}
	return nameServers{file}, nil
}

// nameServerLine finds where the file lists its server of this index, which the library does not record.
func nameServerLine(text string, index int) int {
	var lines []int
	for i, line := range strings.Split(text, "\n") {
		if words := strings.Fields(line); len(words) > 1 && words[0] == "nameserver" {
			lines = append(lines, i+1)
		}
	}
	return lines[index]
}

// addresses returns none, and no error, if the name has no record of this kind.
func (s nameServers) addresses(ctx context.Context, name string, kind uint16) (addrs []netip.Addr, err error) {
	reply, err := s.ask(ctx, name, kind)
	if err != nil {
		return nil, err
	}
	for _, answer := range reply.Answer {
		var ip net.IP
		switch answer := answer.(type) {
		case *dns.A:
			ip = answer.A
		case *dns.AAAA:
			ip = answer.AAAA
		}
		if addr, ok := netip.AddrFromSlice(ip); ok {
			addrs = append(addrs, addr)
		}
	}
	return addrs, nil
}

// ask returns the first reply that settles the question, if only by saying that there is no such name.
func (s nameServers) ask(ctx context.Context, name string, kind uint16) (reply *dns.Msg, err error) {
	for range s.Attempts {
		for _, server := range s.Servers {
			question := new(dns.Msg).SetQuestion(name, kind)
			reply, err = s.exchange(ctx, "udp", server, question)
			if reply != nil && reply.Truncated {
				reply, err = s.exchange(ctx, "tcp", server, question)
			}
			switch {
			case err != nil:
			case reply.Rcode == dns.RcodeSuccess, reply.Rcode == dns.RcodeNameError:
				return reply, nil
			default:
				err = errors.New("the name server answered " + dns.RcodeToString[reply.Rcode])
			}
		}
	}
	return nil, err
}

func (s nameServers) exchange(ctx context.Context, network, server string, question *dns.Msg) (*dns.Msg, error) {
	client := dns.Client{Net: network, Timeout: time.Duration(s.Timeout) * time.Second}
	conn, err := client.DialContext(ctx, server)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })() // The library heeds deadlines, but not cancellation.
	reply, _, err := client.ExchangeWithConnContext(ctx, question, conn)
	return reply, err
}
