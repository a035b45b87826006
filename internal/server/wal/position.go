package wal

import (
	"fmt"
	"strings"

	"pooler/internal/pool"
)

// Position is what a primary had committed at one moment. The zero value is covered by no standby.
type Position struct {
	primary *Host
	at      pool.Instant
	// A standby has it all if it has replayed up to lsn, or else if it has seen every transaction below xmax end. The
	// second matters when the WAL ends in records that nothing makes the primary send.
	lsn, xmax uint64
}

// pageHeaderSize is that of the long header, which begins a segment.
const pageHeaderSize = 40

// lastRecordEnd corrects an insert position that lies just past a page's header, where replay never stops. No record
// fits between the page's start and such a position, so that loses nothing.
func lastRecordEnd(insert, pageSize uint64) uint64 {
	if offset := insert % pageSize; offset <= pageHeaderSize {
		return insert - offset
	}
	return insert
}

func parseLSN(text string) (uint64, error) {
	var high, low uint32
	if _, err := fmt.Sscanf(text, "%X/%X", &high, &low); err != nil {
		return 0, fmt.Errorf("the server gives %q as its WAL position", text)
	}
	return uint64(high)<<32 | uint64(low), nil
}

func parseSnapshot(text string) (xmin, xmax uint64, _ error) {
	if _, err := fmt.Sscan(strings.ReplaceAll(text, ":", " "), &xmin, &xmax); err != nil {
		return 0, 0, fmt.Errorf("the server gives %q as its snapshot", text)
	}
	return xmin, xmax, nil
}
