package integration

import (
	"net"
	"net/netip"
	"testing"

	"github.com/pires/go-proxyproto"
)

// proxyHeader is what a load balancer sends for a client at that address.
func proxyHeader(t *testing.T, version byte, source string, extras ...proxyproto.TLV) []byte {
	t.Helper()
	from := net.TCPAddrFromAddrPort(netip.MustParseAddrPort(source))
	header := proxyproto.HeaderProxyFromAddrs(version, from, &net.TCPAddr{IP: from.IP, Port: 6432})
	must(t, header.SetTLVs(extras))
	encoded, err := header.Format()
	must(t, err)
	return encoded
}

func TestAPROXYHeadersAddressIsTheClients(t *testing.T) {
	each(t, map[string]byte{"v1": 1, "v2": 2}, func(t *testing.T, version byte) {
		ca, p := newAuthority(t), newPooler(newDatabase(t, sharedServer))
		settings := p.hbaSettings("host all all 192.0.2.0/24 trust\nhost all all 2001:db8::/32 trust", "")
		settings["proxy_protocol_networks"] = "127.0.0.0/8"
		p.start(config{"pooler": ca.clientTLS("allow", settings)})
		from := func(source string, extras ...proxyproto.TLV) target {
			return p.after(proxyHeader(t, version, source, extras...))
		}
		p.admin = from("192.0.2.1:1000").as("postgres").in("pgbouncer").connect()

		c := from("192.0.2.7:4711").connect()
		equal(t, "port", p.showOne("CLIENTS", "addr", "192.0.2.7")["port"], "4711")
		p.awaitLog("192.0.2.7:4711")
		from("[2001:db8::7]:4712").over(ca.trusted()).connect().exec("SELECT 1")
		contains(t, p.showOne("CLIENTS", "addr", "2001:db8::7")["tls"], "TLS")
		from("192.0.2.8:4713", proxyproto.TLV{Type: proxyproto.PP2_TYPE_MIN_CUSTOM, Value: make([]byte, 2000)}).connect()
		from("198.51.100.7:4714").beginLogin().dies("28000", `host "198.51.100.7"`)
		p.awaitLog("198.51.100.7:4714")

		p.db.closeGate()
		c.send(query(throughGate))
		p.db.awaitAtGate(1)
		c.cancel()
		equal(t, "error", c.ready(1).failure().Code, "57014")
	})
}

func TestAListedNetworkMustSendAPROXYHeader(t *testing.T) {
	t.Parallel()
	p := startPooler(t, config{"pooler": {"proxy_protocol_networks": loopback}})
	p.beginLogin().dies("08P01", "PROXY")
	p.after([]byte("PROXY TCP4 nowhere 192.0.2.1 1 2\r\n")).dial().dies("08P01", "PROXY")

	p.preamble = []byte("PROXY UNKNOWN\r\n") // a balancer's own check
	p.connect()
	equal(t, "address", p.showOne("CLIENTS", "user", "app")["addr"], loopback)
}

func TestNoOtherNetworkCanSendAPROXYHeader(t *testing.T) {
	each(t, map[string]string{"none listed": "", "another listed": "192.0.2.0/24"}, func(t *testing.T, networks string) {
		p := startPooler(t, config{"pooler": {"proxy_protocol_networks": networks}})
		for _, version := range []byte{1, 2} {
			p.after(proxyHeader(t, version, "192.0.2.7:4711")).dial().dies("08P01", "startup packet")
		}
		p.connect().exec("SELECT 1")
	})
}
