package topology

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"pooler/internal/config"
)

func named(name string) config.Host { return config.Host{Name: name, Port: 5432} }

func TestAddressesGoRoundRobinFromOneLookup(t *testing.T) {
	f := newFixture(t)
	f.dns.set("db.test", "::1", "127.0.0.2", "127.0.0.1")
	f.inOrder(named("db.test"), named("unused.test"))
	expect(t, []Endpoint{f.pick(), f.pick(), f.pick(), f.pick()}, "[127.0.0.1:5432 127.0.0.2:5432 [::1]:5432 127.0.0.1:5432]")
	expect(t, f.dns.asked(), "1")
	rows := f.resolver.Hosts()
	expect(t, []any{len(rows), rows[0].Name, rows[0].Addrs, rows[0].TTL.Round(time.Hour)}, "[1 db.test [127.0.0.1 127.0.0.2 ::1] 1h0m0s]")
	expect(t, f.resolver.Zones(), "[]")
}

func TestAChangeInDNSRetiresOnlyTheAddressesThatLeft(t *testing.T) {
	f := newFixture(t)
	f.settings.DNSMaxTTL = 0
	f.dns.set("db.test", "127.0.0.1", "127.0.0.2")
	f.inOrder(named("db.test"))
	left, stayed := f.pick(), f.pick()
	f.dns.set("db.test", "127.0.0.2", "127.0.0.3")
	eventually(t, "the old address is unwanted", func() bool { return f.CloseReason(left) != "" })
	expect(t, f.CloseReason(stayed), "")
	expect(t, f.pick(), "127.0.0.3:5432")
}

func TestADNSFailureRetiresNothingAndOnlyAMissingNameStopsDials(t *testing.T) {
	f := newFixture(t)
	f.settings.DNSMaxTTL, f.settings.DNSNxdomainTTL = 0, 0
	f.dns.set("db.test", "127.0.0.1")
	f.inOrder(named("db.test"))
	e := f.pick()

	f.dns.with(func() { f.dns.rcode = dns.RcodeServerFailure })
	eventually(t, "the failure is logged", func() bool { return f.logs.FilterMessage("DNS refresh failed").Len() == 1 })
	expect(t, f.pick(), e.String())

	f.dns.with(func() { f.dns.rcode = dns.RcodeNameError })
	eventually(t, "the name is gone", func() bool { _, err := f.Pick(t.Context()); return err != nil })
	expect(t, f.CloseReason(e), "")

	f.dns.with(func() { f.dns.rcode = 0 })
	eventually(t, "the name is back", func() bool { _, err := f.Pick(t.Context()); return err == nil })
}

func TestAMissingNameIsCachedUntilTheSettingsChange(t *testing.T) {
	f := newFixture(t)
	f.inOrder(named("db.test"))
	for range 2 {
		_, err := f.Pick(t.Context())
		expect(t, err, "server DNS lookup failed: db.test: no such host")
		f.dns.set("db.test", "127.0.0.1")
	}
	expect(t, f.dns.asked(), "1")
	f.settings.DNSNxdomainTTL = time.Minute
	f.resolver.Configure(&f.settings)
	eventually(t, "the name is found", func() bool { _, err := f.Pick(t.Context()); return err == nil })
}

func TestANewZoneSerialRefreshesItsNames(t *testing.T) {
	f := newFixture(t)
	f.settings.DNSZoneCheckPeriod = time.Millisecond
	f.dns.set("db.test", "127.0.0.1")
	f.inOrder(named("db.test"))
	e := f.pick()
	eventually(t, "the first serial has had its lookup", func() bool { return f.dns.asked() == 2 })
	expect(t, f.resolver.Zones(), "[{test 1 1}]")
	f.dns.with(func() { f.dns.names["db.test."], f.dns.serial = []string{"127.0.0.2"}, 2 })
	eventually(t, "the old address is unwanted", func() bool { return f.CloseReason(e) != "" })
	expect(t, f.resolver.Zones(), "[{test 2 1}]")
}

func TestANameIsForgottenOnlyWhenNothingUsesIt(t *testing.T) {
	f := newFixture(t)
	f.dns.set("db.test", "127.0.0.1")
	f.inOrder(named("db.test"))
	e, now := f.pick(), time.Now()
	entry := f.resolver.entries["db.test"]
	expect(t, f.resolver.keep(entry, now), "true")
	f.CloseReason(e)
	expect(t, f.resolver.keep(entry, now.Add(forgetAfter)), "true")
	expect(t, f.resolver.keep(entry, now.Add(2*forgetAfter)), "false")
	expect(t, f.resolver.Hosts(), "[]")
}

func TestAnAnswerTooLongForUDPArrivesWhole(t *testing.T) {
	f := newFixture(t)
	var addrs []string
	for i := range 100 {
		addrs = append(addrs, fmt.Sprintf("127.0.0.%d", i+1))
	}
	f.dns.set("db.test", addrs...)
	f.inOrder(named("db.test"))
	f.pick()
	expect(t, f.resolver.Hosts()[0].Addrs, fmt.Sprint(addrs))
}

func TestResolvConfGivesSearchDomainsAndSpareServersHoweverItWasSaved(t *testing.T) {
	f, broken := newFixture(t), startNameServer(t)
	broken.with(func() { broken.rcode = dns.RcodeRefused })
	f.writeResolvConf("\uFEFFsearch\tother.test test\r\n# spare\r\nnameserver " + broken.address + "\r\nnameserver " + f.dns.address)
	f.dns.set("db.test", "127.0.0.2")
	f.inOrder(named("db"))
	expect(t, f.pick(), "127.0.0.2:5432")
}

func TestTheHostsFileStillCountsWithResolvConf(t *testing.T) {
	f := newFixture(t)
	f.inOrder(named("localhost"))
	expect(t, f.pick(), "127.0.0.1:5432")
	expect(t, f.dns.asked(), "0")
}

func TestCheckNamesWhatIsWrongWithResolvConf(t *testing.T) {
	f := newFixture(t)
	must(t, Check(&f.settings))
	for text, want := range map[string]string{
		"search test\n":                  "resolv.conf: no nameserver line",
		"search a\nnameserver ns.test\n": `resolv.conf:2: nameserver "ns.test" is not an IP address`,
	} {
		f.writeResolvConf(text)
		if err := Check(&f.settings); err == nil || !strings.HasSuffix(err.Error(), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}
