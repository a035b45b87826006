package topology

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/miekg/dns"
)

const systemResolvConf = "/etc/resolv.conf"

var errNoSuchHost = errors.New("no such host")

// lookupAddrs returns at least one address, sorted. With no resolvConf it asks the system.
func lookupAddrs(ctx context.Context, resolvConf, name string) (addrs []netip.Addr, err error) {
	if resolvConf == "" {
		addrs, err = net.DefaultResolver.LookupNetIP(ctx, "ip", name)
	} else {
		addrs, err = search(ctx, resolvConf, name)
	}
	if err != nil {
		return nil, rootCause(err)
	}
	for i, addr := range addrs {
		addrs[i] = addr.Unmap()
	}
	slices.SortFunc(addrs, netip.Addr.Compare)
	return slices.Compact(addrs), nil
}

// rootCause drops the sockets' addresses from an error, since they differ each time.
func rootCause(err error) error {
	if failure, ok := errors.AsType[*net.DNSError](err); ok {
		if failure.IsNotFound {
			return errNoSuchHost
		}
		parts := strings.Split(failure.Err, ": ")
		return errors.New(parts[len(parts)-1])
	}
	if failure, ok := errors.AsType[*net.OpError](err); ok {
		return failure.Err
	}
	return err
}

// inHostsFile reads /etc/hosts, through a resolver that can reach no name server.
func inHostsFile(ctx context.Context, name string) []netip.Addr {
	offline := net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return nil, errors.ErrUnsupported
	}}
	addrs, _ := offline.LookupNetIP(ctx, "ip", name)
	return addrs
}

// search looks in the hosts file, and then tries the name under each of the file's search domains.
func search(ctx context.Context, resolvConf, name string) ([]netip.Addr, error) {
	if addrs := inHostsFile(ctx, name); len(addrs) > 0 {
		return addrs, nil
	}
	servers, err := readNameServers(resolvConf)
	if err != nil {
		return nil, err
	}
	for _, full := range servers.NameList(name) {
		addrs, err := servers.addresses(ctx, full, dns.TypeA)
		if err != nil {
			return nil, err
		}
		// Some name servers fail every IPv6 question.
		more, err := servers.addresses(ctx, full, dns.TypeAAAA)
		addrs = append(addrs, more...)
		if len(addrs) > 0 {
			return addrs, nil
		} else if err != nil {
			return nil, err
		}
	}
	return nil, errNoSuchHost
}

func lookupSerial(ctx context.Context, resolvConf, zone string) (uint32, error) {
	servers, err := readNameServers(cmp.Or(resolvConf, systemResolvConf))
	if err != nil {
		return 0, err
	}
	reply, err := servers.ask(ctx, dns.Fqdn(zone), dns.TypeSOA)
	if err != nil {
		return 0, err
	}
	// For a name below the top of its zone, the record comes as the authority.
	for _, answer := range slices.Concat(reply.Answer, reply.Ns) {
		if soa, ok := answer.(*dns.SOA); ok {
			return soa.Serial, nil
		}
	}
	return 0, errors.New("the zone has no SOA record")
}
