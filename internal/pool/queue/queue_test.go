package queue

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestTicketsAreServedByWhenTheirWaitBegan(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		q := New(0)
		var want []Instant
		for range random.IntN(12) {
			ticket, since := new(Ticket), Instant(random.IntN(8))
			q.Push(ticket, since)
			if random.IntN(4) == 0 {
				q.Remove(ticket)
			} else {
				want = append(want, since)
			}
		}
		slices.Sort(want)
		for _, since := range want {
			within(t, "the oldest wait", q.OldestSince(100), since, since)
			within(t, "the wait of the next", q.Next(new(Hold), 1, 100).Since(), since, since)
		}
		within(t, "waiters left", q.Len(), 0, 0)
	}
}

func TestNamesThatDifferOnlyByHostProcessOrPortAreOne(t *testing.T) {
	for want, names := range map[string][]string{
		"app":                     {"app", "app - 10.0.0.5:54321", "app - [::1]:5432", "app - [fe80::abcd%eth0]:1", "app-7", "app[4711]", "app.1", "app:web01:99"},
		"worker":                  {"worker-12345", "worker12345", "worker_3", "worker@alpha", "worker@ip-10-0-1-2.ec2.internal", "worker alpha.example.com"},
		"api":                     {"api-7d9f8b6c5d-x2x9k", "api-5c6b7d8f9-qwxzb", "api-0b6f4e1c-9a1d-4c3e-8f2a-6d5e4c3b2a10"},
		"checkout (pid #)":        {"checkout (pid 123)", "checkout (pid 7)"},
		"sidekiq # [# of # busy]": {"sidekiq 7.1.2 [3 of 10 busy]"},
		"eu-#-checkout":           {"eu-1-checkout"},
		"app1":                    {"app1"},
		"app2":                    {"app2"},
		"com.acme.Billing":        {"com.acme.Billing"},
		"PostgreSQL JDBC Driver":  {"PostgreSQL JDBC Driver"},
		"batch-reports":           {"batch-reports"},
		"#":                       {"4711", "10.0.0.5:54321"},
		"":                        {""},
		"caf\xe9":                 {"caf\xe9-1"},
	} {
		for _, name := range names {
			if got := CommonName(name); got != want {
				t.Errorf("%q: got %q, want %q", name, got, want)
			}
		}
	}
}

func FuzzCommonName(f *testing.F) {
	f.Add("app - [::1]:5432")
	f.Fuzz(func(t *testing.T, name string) {
		if got := CommonName(name); len(got) > len(name) || (got == "") != (name == "") {
			t.Errorf("%q became %q", name, got)
		}
	})
}

func TestPatterns(t *testing.T) {
	for pattern, names := range map[string]string{
		"batch":   "+batch -batch2 -bat -Batch",
		"batch*":  "+batch +batch-mail -my-batch",
		"*-mail":  "+batch-mail +-mail -mail",
		"a*b*c":   "+abc +a-b-b-c -acb -ab",
		"ab*ba":   "+abba -aba",
		"a.[b]?*": "+a.[b]?x -axb",
	} {
		for name := range strings.FieldsSeq(names) {
			if got := matches(pattern, name[1:]); got != (name[0] == '+') {
				t.Errorf("%q on %q: got %v", pattern, name[1:], got)
			}
		}
	}
}

func TestTheQueuesAreBoundedAndUnusedOnesForgotten(t *testing.T) {
	q := New(0)
	q.Configure(Policy{Rules: []Rule{{Pattern: "late one", Max: 1}}}, 0)
	for i := range 3 * MaxApplications {
		q.Push(&Ticket{Name: distinctName(i)}, 0)
	}
	q.Push(&Ticket{Name: "late one"}, 0)
	within(t, "applications", len(q.Applications(0)), MaxApplications+2, MaxApplications+2)
	within(t, "waiters among the others", q.byName[Others].waiting.len, 2*MaxApplications, 2*MaxApplications)
	for q.Len() > 0 {
		q.Remove(q.Oldest())
	}
	within(t, "applications a minute later", len(q.Applications(time.Minute)), 0, 0)
}

func TestANewPolicyCountsPresentHoldersAndKeepsWaitersPlaces(t *testing.T) {
	q := New(0)
	var held Hold
	first, second := &Ticket{Name: "batch-mail"}, &Ticket{Name: "batch-reports"}
	q.Admit(&Ticket{Name: "batch-mail"}, &held, 1, 0)
	q.Push(first, 1)
	q.Push(second, 2)
	q.Configure(Policy{Rules: []Rule{{Pattern: "batch*", Max: 1}}}, 10)
	if q.Next(new(Hold), 5, 11) != nil {
		t.Fatal("a waiter was served beyond the new maximum")
	}
	q.End(&held, 12)
	if got := q.Next(new(Hold), 5, 12); got != first || got.Since() != 1 {
		t.Errorf("got %+v, want the first waiter with its old time", got)
	}
}

func TestABatchTakesItsHoldersWaitersFirstAndNobodyWhoIsAheadOrLimited(t *testing.T) {
	for fifo, want := range map[bool]string{false: "ba", true: "adb"} {
		q := New(0)
		q.Configure(Policy{FIFO: fifo, Rules: []Rule{{Pattern: "c", Max: 1}}}, 0)
		var h, ahead Hold
		q.Admit(&Ticket{Name: "b"}, &h, 2, 0)
		q.Admit(&Ticket{Name: "d"}, &ahead, 1, 0)
		for _, name := range []string{"a", "d", "b", "c"} {
			q.Push(&Ticket{Name: name, BatchKey: 7}, 1)
		}
		q.addUse(q.byName["d"], 1)
		got := ""
		q.TakeBatch(&h, 7, 8, func(t *Ticket) { got += t.Name })
		if got != want {
			t.Errorf("with fifo %v: got %q, want %q", fifo, got, want)
		}
		q.End(&h, 12*time.Second)
		part := 12 / float64(1+len(want))
		within(t, "a guest's time", q.byName["a"].share.used, part-0.01, part+0.01)
	}
}

func TestPinTurnsAlternateByWeight(t *testing.T) {
	q := New(0)
	q.Configure(Policy{Rules: []Rule{{Pattern: "b", Weight: 2}}}, 0)
	var got []float64
	for _, name := range []string{"a", "a", "a", "b", "b"} {
		got = append(got, q.PinTurn(name, 0, 3))
	}
	if want := []float64{1, 2, 3, 0.5, 1}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestServingAllocatesNothing(t *testing.T) {
	q, now := New(0), Instant(0)
	var h Hold
	for i := range 100 {
		q.Push(&Ticket{Name: distinctName(i % 10)}, 0)
	}
	allocations := testing.AllocsPerRun(1000, func() {
		now += ms
		q.End(&h, now)
		q.Push(q.Next(&h, 1, now), now)
	})
	within(t, "allocations", allocations, 0, 0)
}
