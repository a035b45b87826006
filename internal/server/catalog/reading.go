package catalog

import (
	"fmt"
	"sync/atomic"

	"pooler/internal/pool"
	"pooler/internal/proto"
)

// Reading is one check of the catalog on one backend. It compares a digest and, if that has changed, reads everything.
// Its caller runs SQL, gives the rows to AddRow, and calls Finish or Abandon.
type Reading struct {
	watch        *Watch
	base         *verified
	functions    []string
	routes       bool
	serverMajor  int
	startedAt    pool.Instant
	progressAt   atomic.Int64
	cancels      int
	digest, xids string
	// onlyXids is set while the server is only asked whether anything has committed.
	onlyXids bool
	// graph is nil while only the digest is read.
	graph *graph
}

func newReading(w *Watch, base *verified, serverVersion string) *Reading {
	r := &Reading{watch: w, base: base, functions: w.functions, routes: w.routes}
	_, _ = fmt.Sscanf(serverVersion, "%d", &r.serverMajor) // An unreadable version counts as old.
	r.restart(base.digest == "")
	r.onlyXids = base.digest != "" && !base.writing
	return r
}

func (r *Reading) restart(readsAll bool) {
	r.startedAt = pool.Now()
	r.progressAt.Store(int64(r.startedAt))
	r.graph = nil
	if readsAll {
		r.graph = newGraph(r.base.snapshot, r.functions)
		r.graph.routes = r.routes
	}
}

// SQL returns the next query. It is one transaction, and changes nothing.
func (r *Reading) SQL() string {
	if r.onlyXids {
		return xidsSQL
	}
	if r.graph == nil {
		return preamble(r.serverMajor) + digestSQL(r.base.xids)
	}
	// The digest comes first, so that a change during the rest is noticed by the next check.
	return preamble(r.serverMajor) + digestSQL("") + contentsSQL(r.serverMajor, r.routes)
}

// AddRow takes the body of a DataRow.
func (r *Reading) AddRow(body []byte) {
	r.progressAt.Store(int64(pool.Now()))
	var columns row
	for i, column := range proto.Values(body) {
		columns[min(i, len(columns)-1)] = column
	}
	if string(columns[0]) == rowDigest {
		r.xids, r.digest = string(columns[1]), string(columns[2])
	} else if r.graph != nil {
		r.graph.addRow(&columns)
	}
}

// Finish takes the query's error, or nil. It returns false if SQL has another query to run.
func (r *Reading) Finish(err *proto.Error) (done bool) {
	// A client's late cancel request, or its statement_timeout, can hit the query.
	const maxCancels = 3
	switch {
	case err != nil && err.Code == proto.QueryCanceled && r.cancels < maxCancels:
		r.cancels++
		r.restart(r.graph != nil)
		return false
	case err != nil:
		r.watch.publish(r, func(present *verified) *verified {
			failed := *present.snapshot
			if failed.known == nil {
				// These are known by name alone. Nothing can ask about dblink, because its schema is not known.
				names := append([]string{"dblink_connect", "dblink_connect_u"}, r.functions...)
				g := newGraph(present.snapshot, names)
				g.propagate()
				failed = *g.snapshot(present.snapshot)
			}
			failed.Failure = err.Message
			return &verified{snapshot: &failed, at: pool.Now() + retryInterval - checkInterval}
		})
	case r.graph != nil:
		r.graph.propagate()
		r.watch.publish(r, func(present *verified) *verified {
			return &verified{r.graph.snapshot(present.snapshot), r.startedAt, r.digest, r.xids, false}
		})
	case r.onlyXids && r.xids != r.base.xids:
		r.onlyXids = false
		return false
	case r.digest != r.base.digest && r.xids != r.base.xids:
		r.restart(true)
		return false
	default:
		r.watch.publish(r, func(present *verified) *verified {
			if present.digest != r.base.digest {
				return present
			}
			return &verified{present.snapshot, r.startedAt, present.digest, r.xids, r.xids != r.base.xids}
		})
	}
	return true
}

// Abandon is for a backend that is lost.
func (r *Reading) Abandon() { r.watch.publish(r, nil) }
