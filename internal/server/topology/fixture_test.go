package topology

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"pooler/internal/auth"
	"pooler/internal/config"
	"pooler/internal/server/backend"
	"pooler/internal/testlab/pgtest"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Fatalf("got %v, want %s", got, want)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("never true: %s", what)
		}
	}
}

// nameServer serves the zone "test." on loopback.
type nameServer struct {
	address string

	mu      sync.Mutex
	names   map[string][]string
	serial  uint32
	rcode   int // if not 0, the answer to everything
	silent  bool
	lookups int // questions of type A
}

func startNameServer(t *testing.T) *nameServer {
	t.Helper()
	port, err := pgtest.FreePort()
	must(t, err)
	s := &nameServer{address: fmt.Sprintf("127.0.0.1:%d", port), names: map[string][]string{}, serial: 1}
	udp, err := net.ListenPacket("udp", s.address)
	must(t, err)
	tcp, err := net.Listen("tcp", s.address)
	must(t, err)
	for _, server := range []*dns.Server{{PacketConn: udp}, {Listener: tcp}} {
		started := make(chan struct{})
		server.Handler, server.NotifyStartedFunc = s, func() { close(started) }
		go func() { _ = server.ActivateAndServe() }()
		<-started
		t.Cleanup(func() { _ = server.Shutdown() })
	}
	return s
}

func (s *nameServer) with(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

func (s *nameServer) set(name string, addrs ...string) { s.with(func() { s.names[name+"."] = addrs }) }

func (s *nameServer) asked() (n int) {
	s.with(func() { n = s.lookups })
	return n
}

func (s *nameServer) ServeDNS(w dns.ResponseWriter, request *dns.Msg) {
	s.mu.Lock()
	defer s.mu.Unlock()
	q, reply := request.Question[0], new(dns.Msg).SetReply(request)
	header := dns.RR_Header{Name: q.Name, Rrtype: q.Qtype, Class: dns.ClassINET, Ttl: 3600}
	if q.Qtype == dns.TypeA {
		s.lookups++
	}
	switch {
	case s.silent:
		return
	case s.rcode != 0:
		_ = w.WriteMsg(reply.SetRcode(request, s.rcode))
		return
	case q.Qtype == dns.TypeSOA && q.Name == "test.":
		reply.Answer = []dns.RR{&dns.SOA{Hdr: header, Ns: "ns.test.", Mbox: "root.test.", Serial: s.serial}}
	case s.names[q.Name] == nil:
		reply.Rcode = dns.RcodeNameError
	}
	for _, addr := range s.names[q.Name] {
		if v6 := strings.Contains(addr, ":"); v6 && q.Qtype == dns.TypeAAAA {
			reply.Answer = append(reply.Answer, &dns.AAAA{Hdr: header, AAAA: net.ParseIP(addr)})
		} else if !v6 && q.Qtype == dns.TypeA {
			reply.Answer = append(reply.Answer, &dns.A{Hdr: header, A: net.ParseIP(addr)})
		}
	}
	if w.LocalAddr().Network() == "udp" {
		reply.Truncate(dns.MinMsgSize)
	}
	_ = w.WriteMsg(reply)
}

// fixture is a cluster whose only name server is the test's own. Nothing in it expires unless a test says so.
type fixture struct {
	*Cluster
	t        *testing.T
	dns      *nameServer
	settings config.Settings
	logs     *observer.ObservedLogs
}

func newFixture(t *testing.T) *fixture {
	core, logs := observer.New(zap.InfoLevel)
	f := &fixture{t: t, dns: startNameServer(t), logs: logs, settings: config.Settings{
		ResolvConf: filepath.Join(t.TempDir(), "resolv.conf"), DNSMaxTTL: time.Hour, DNSNxdomainTTL: time.Hour, ServerLoginRetry: time.Hour,
	}}
	f.writeResolvConf("nameserver " + f.dns.address + "\n")
	resolver := NewResolver(zap.New(core))
	t.Cleanup(resolver.Close)
	f.Cluster = NewCluster(resolver, zap.New(core))
	return f
}

func (f *fixture) writeResolvConf(text string) {
	must(f.t, os.WriteFile(f.settings.ResolvConf, []byte(text), 0o600))
}

func (f *fixture) roundRobin(hosts ...config.Host) {
	f.resolver.Configure(&f.settings)
	f.Configure(&config.Database{Hosts: hosts, LoadBalanceHosts: config.RoundRobin}, &f.settings)
}

func (f *fixture) inOrder(hosts ...config.Host) {
	f.resolver.Configure(&f.settings)
	f.Configure(&config.Database{Hosts: hosts, LoadBalanceHosts: config.NoBalancing}, &f.settings)
}

func (f *fixture) pick() Endpoint {
	f.t.Helper()
	e, err := f.Pick(f.t.Context())
	must(f.t, err)
	return e
}

// login returns where a dial as postgres ended, and each endpoint that it tried.
func (f *fixture) login(ctx context.Context, database string) (e Endpoint, tried []Endpoint, err error) {
	var mu sync.Mutex
	conn, e, err := f.Dial(ctx, func(ctx context.Context, e Endpoint) (*backend.Conn, error) {
		mu.Lock()
		tried = append(tried, e)
		mu.Unlock()
		return backend.Dial(ctx, backend.Target{
			Host: e.Host, Addr: e.Addr, Port: e.Port, Database: database, User: "postgres", Credential: auth.Password("postgres", "pencil"),
		})
	})
	if err == nil {
		conn.Close(time.Minute)
	}
	return e, tried, err
}

// expectRoute dials, and checks which hosts it tried. The last must let it in.
func (f *fixture) expectRoute(want ...config.Host) {
	f.t.Helper()
	e, tried, err := f.login(f.t.Context(), "postgres")
	must(f.t, err)
	var got []config.Host
	for _, e := range tried {
		got = append(got, config.Host{Name: e.Host, Port: e.Port})
	}
	expect(f.t, got, fmt.Sprint(want))
	expect(f.t, e, tried[len(tried)-1].String())
}

// setBackoffs moves the end of every back-off, so that no test depends on the clock.
func (f *fixture) setBackoffs(left time.Duration) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, h := range f.hosts {
		for _, fault := range h.backoffs {
			fault.retryAt = time.Now().Add(left)
		}
	}
}

func (f *fixture) reasons() (reasons []any) {
	for _, entry := range f.logs.FilterMessage("server disconnected").All() {
		reasons = append(reasons, entry.ContextMap()["reason"])
	}
	return reasons
}

func startPostgres(t *testing.T, options pgtest.Options) (*pgtest.Server, config.Host) {
	t.Helper()
	server, err := pgtest.Start(options)
	must(t, err)
	t.Cleanup(server.Stop)
	return server, config.Host{Name: server.Host, Port: server.Port}
}

func deadHost(t *testing.T) config.Host {
	t.Helper()
	port, err := pgtest.FreePort()
	must(t, err)
	return config.Host{Name: "127.0.0.1", Port: port}
}

// silentHost lets the kernel accept connections, and never reads them, like a frozen server.
func silentHost(t *testing.T) config.Host {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	return config.Host{Name: "127.0.0.1", Port: listener.Addr().(*net.TCPAddr).Port}
}
