package prepared

import "pooler/internal/sql/sqlscan"

// These bound the unnamed statements that a backend keeps for reuse.
const maxSpares, maxSpareSize = 64, 8 << 10

// ParseUnnamed is for a client's Parse of the unnamed statement, which is forwarded as it is.
func (b *Backend) ParseUnnamed(definition []byte, e sqlscan.Effects) Pending {
	var st *Statement
	if last := len(b.spare) - 1; last >= 0 {
		st, b.spare = b.spare[last], b.spare[:last]
	} else {
		st = new(Statement)
	}
	*st = Statement{unnamed: append(st.unnamed[:0], definition...), id: identity{context: b.context()}, effects: e, catalog: b.client.scan.Catalog}
	b.seriesUnnamed = st
	return Pending{change: replaceUnnamed, statement: st}
}

// DropUnnamed is for a client's Query or Close. It ends the unnamed statement even if it fails, but not if it is skipped.
func (b *Backend) DropUnnamed() Pending {
	b.seriesUnnamed = nil
	return Pending{change: replaceUnnamed}
}

// LoseUnnamed is for a Query of our own, which ends the server's unnamed statement but not the client's.
func (b *Backend) LoseUnnamed() { b.hasUnnamed = false }

// Unnamed returns the client's unnamed statement, or nil. Unless it is from the present series, a request that is still
// under way may change it.
func (b *Backend) Unnamed() (st *Statement, fromSeries bool) {
	if b.seriesUnnamed != nil {
		return b.seriesUnnamed, true
	}
	return b.client.unnamed, false
}

func (b *Backend) setUnnamed(st *Statement) {
	b.recycle(b.client.unnamed)
	b.client.unnamed = st
	b.hasUnnamed = true
}

func (b *Backend) recycle(st *Statement) {
	if st != nil && len(b.spare) < maxSpares && cap(st.unnamed) <= maxSpareSize {
		b.spare = append(b.spare, st)
	}
}
