package admin

import "runtime/metrics"

// A memoryClass is one part of the Go runtime's memory, in bytes.
type memoryClass struct {
	name       string
	used, free uint64
}

func memory(Pooler) []memoryClass {
	return []memoryClass{
		{"heap", bytesIn("heap/objects"), bytesIn("heap/unused", "heap/free")},
		{"stacks", bytesIn("heap/stacks", "os-stacks"), 0},
		{
			"runtime",
			bytesIn("metadata/mcache/inuse", "metadata/mspan/inuse", "metadata/other", "profiling/buckets", "other"),
			bytesIn("metadata/mcache/free", "metadata/mspan/free"),
		},
	}
}

func bytesIn(classes ...string) (sum uint64) {
	samples := make([]metrics.Sample, len(classes))
	for i, class := range classes {
		samples[i].Name = "/memory/classes/" + class + ":bytes"
	}
	metrics.Read(samples)
	for _, sample := range samples {
		sum += sample.Value.Uint64()
	}
	return sum
}

// memoryColumns counts in KiB where PgBouncer counts objects, so that used and free fit int4.
func memoryColumns(a memoryClass) []cell {
	const size = 1024
	used, free := a.used/size, a.free/size
	return []cell{
		text("name", a.name),
		integer("size", size),
		integer("used", used),
		integer("free", free),
		integer("memtotal", (used+free)*size),
	}
}
