package wal

import (
	"fmt"
	"testing"
)

func FuzzWhatPostgreSQLPrintsComesBackAsItsNumbers(f *testing.F) {
	f.Add(uint64(0x16B374D848), uint64(10), uint64(1<<33))
	f.Fuzz(func(t *testing.T, lsn, xmin, xmax uint64) {
		for _, format := range []string{"%X/%X", "%X/%08X"} {
			if got, err := parseLSN(fmt.Sprintf(format, lsn>>32, uint32(lsn))); got != lsn || err != nil {
				t.Fatalf("%X came back as %X, %v", lsn, got, err)
			}
		}
		for _, running := range []string{"", fmt.Sprint(xmin, ",", xmax-1)} {
			if low, high, err := parseSnapshot(fmt.Sprintf("%d:%d:%s", xmin, xmax, running)); low != xmin || high != xmax || err != nil {
				t.Fatalf("%d:%d came back as %d:%d, %v", xmin, xmax, low, high, err)
			}
		}
	})
}
