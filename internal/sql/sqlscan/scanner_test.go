package sqlscan

import (
	"bytes"
	"fmt"
	"maps"
	"math/rand/v2"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"testing"
)

// scanChunks wipes each chunk after use, as a relay that reuses its buffer would.
func scanChunks(s *Scanner, text []byte, opts Options, size func() int) Result {
	s.Reset(opts)
	for len(text) > 0 {
		chunk := bytes.Clone(text[:min(len(text), size())])
		s.Feed(chunk)
		clear(chunk)
		text = text[len(chunk):]
	}
	return s.Finish()
}

func corpus() []string {
	texts := slices.Sorted(maps.Keys(opExamples))
	for _, e := range slices.Concat(ordinaryWork, settingChanges, otherState) {
		texts = append(texts, e.sql)
	}
	return texts
}

func checkChunking(t *testing.T, used *Scanner, text []byte, seed uint64) {
	t.Helper()
	opts := Options{BackslashEscapes: seed&1 != 0, Mentions: seed&2 != 0, Encoding: Encoding(seed >> 2 & 3)}
	random := rand.New(rand.NewPCG(seed, 0))
	want := scanChunks(new(Scanner), text, opts, func() int { return len(text) })
	used.Feed(text[:len(text)/2]) // abandoned, and so without effect
	for _, got := range []Result{
		scanChunks(used, text, opts, func() int { return 1 }),
		scanChunks(used, text, opts, func() int { return random.IntN(12) }),
		Scan(text, opts),
	} {
		if !reflect.DeepEqual(got, want) {
			t.Fatalf("%q with %+v\n got %+v\nwant %+v", text, opts, got, want)
		}
	}
}

func TestNeitherChunksNorReuseChangeTheResult(t *testing.T) {
	texts, used := corpus(), new(Scanner)
	for _, text := range texts {
		for seed := range uint64(4) {
			checkChunking(t, used, []byte(text), seed)
		}
	}
	splices := strings.Split("'|\"|$$|$a$|\\|--|/*|*/|\n|;|(|)|E'|U&'|U&\"| UESCAPE |\x95|\x8f|DO $$|PREPARE p AS |\x00| ", "|")
	random := rand.New(rand.NewPCG(1, 2))
	for range 10_000 {
		var text []byte
		for range 1 + random.IntN(4) {
			piece := texts[random.IntN(len(texts))]
			cut := random.IntN(len(piece))
			text = append(text, piece[:cut]+splices[random.IntN(len(splices))]+piece[cut+random.IntN(len(piece)-cut):]+";"...)
		}
		checkChunking(t, used, text[:len(text)-random.IntN(2)], random.Uint64())
	}
}

func FuzzScan(f *testing.F) {
	for i, text := range corpus() {
		f.Add([]byte(text), uint64(i))
	}
	for _, h := range hostile {
		f.Add([]byte(h.start+strings.Repeat(h.piece, 8)), uint64(0))
	}
	f.Fuzz(func(t *testing.T, text []byte, seed uint64) { checkChunking(t, new(Scanner), text, seed) })
}

func TestFlagsAloneAllocateNothing(t *testing.T) {
	var s Scanner
	for _, sql := range corpus() {
		text := []byte(sql)
		if r := Scan(text, Options{}); r.Settings != nil || r.Ops != nil || r.Mentions != nil {
			continue
		}
		if n := testing.AllocsPerRun(10, func() { s.Reset(Options{}); s.Feed(text); s.Finish() }); n != 0 {
			t.Errorf("%s: %v allocations", sql, n)
		}
	}
	text := []byte(ordinaryWork[0].sql)
	if n := testing.AllocsPerRun(1000, func() { Scan(text, Options{}) }); n != 0 {
		t.Errorf("Scan: %v allocations", n)
	}
}

// hostile texts are a start, then one piece repeated.
var hostile = []struct{ name, start, piece string }{
	{"string", "SELECT '", "x"},
	{"doubled quotes", "SELECT '", "''"},
	{"escapes", "SELECT E'", `\x41`},
	{"word", "SELECT ", "x"},
	{"comments", "", "/*"},
	{"parentheses", "SELECT ", "("},
	{"near tags", "SELECT $aaaaaaab$", "$aaaaaaa"},
	{"values", "INSERT INTO t VALUES ", "(1234, 'some text', NULL), "},
	{"settings", "", "SET a.b = 1;"},
	{"ops", "", "LISTEN c;"},
	{"calls", "SELECT ", "set_config("},
	{"prepare", "PREPARE p AS SELECT ", "a, "},
	{"arguments", "EXECUTE p(", "1,"},
	{"nested", "DO $a$ BEGIN EXECUTE $b$ DO $c$ BEGIN EXECUTE $d$ DO $e$ BEGIN ", "x := 'y';"},
}

func feedHostile(s *Scanner, start string, chunk []byte, size int) {
	s.Feed([]byte(start))
	for ; size > 0; size -= len(chunk) {
		s.Feed(chunk)
	}
}

func hostileChunk(piece string) []byte { return bytes.Repeat([]byte(piece), 16<<10/len(piece)) }

func liveBytes() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

func TestMemoryStopsGrowingWithTheText(t *testing.T) {
	for _, h := range hostile {
		s, chunk := new(Scanner), hostileChunk(h.piece)
		feedHostile(s, h.start, chunk, MaxText)
		before := liveBytes()
		feedHostile(s, "", chunk, 512<<10)
		if grown := liveBytes() - before; grown > 128<<10 {
			t.Errorf("%s: grew by %d bytes", h.name, grown)
		}
		s.Finish()
	}
}

func BenchmarkShortSelect(b *testing.B) {
	text := []byte(ordinaryWork[0].sql)
	b.ReportAllocs()
	for b.Loop() {
		Scan(text, Options{})
	}
}

// Time is linear if both sizes have the same MB/s. held-B is what the Scanner holds at the end of the text.
func BenchmarkHugeText(b *testing.B) {
	for _, h := range hostile {
		for _, megabytes := range []int{10, 100} {
			b.Run(fmt.Sprintf("%s/%dMB", h.name, megabytes), func(b *testing.B) {
				chunk, before := hostileChunk(h.piece), liveBytes()
				b.SetBytes(int64(megabytes) * 1e6)
				b.ReportAllocs()
				var held int64
				for b.Loop() {
					s := new(Scanner)
					feedHostile(s, h.start, chunk, megabytes*1e6)
					b.StopTimer()
					held = max(liveBytes()-before, 0)
					b.StartTimer()
					s.Finish()
				}
				b.ReportMetric(float64(held), "held-B")
			})
		}
	}
}
