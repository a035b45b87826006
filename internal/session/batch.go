package session

import (
	"pooler/internal/prepared"
	"pooler/internal/proto"
	"pooler/internal/server/catalog"
	"pooler/internal/sql/classify"
	"pooler/internal/sql/sqlscan"
)

// A batch is several clients' requests, sent to one backend in one write. Each session is linked only while its own
// reply is read, and changes nothing before. So until then its request can be queued again.

// batchCandidate is the waiting request, if it could be part of a batch.
type batchCandidate struct {
	request classify.Request
	// statement is the named one that the request binds, or nil.
	statement *prepared.Statement
	// catalog is what the request was scanned with, or nil.
	catalog *catalog.Snapshot
	// alone is set if a batch has not worked for the request, so that it waits for a backend of its own.
	alone bool
	// changes counts the settings that are replayed ahead of the request.
	changes uint8
}

// BatchKey looks at the request, at the start of data, for which the session needs a backend. Requests with the same
// key can share a batch. It is 0 unless the request only reads, and is known to be fast.
func (s *Session) BatchKey(data []byte) uint64 {
	o := s.options
	if s.batch == nil {
		s.batch = new(batchCandidate)
	}
	*s.batch = batchCandidate{alone: s.batch.alone}
	if s.LoggingIn() || s.loginUnchecked || s.skipping || s.block.open || s.refusal != nil || s.state.HasListener() || s.request.remaining > 0 ||
		o.sessionMode() || o.CheckAlways || o.ResetAlways {
		return 0
	}
	if o.Catalog != nil {
		snapshot, recent := o.Catalog.Current()
		if !recent || snapshot.Failure != "" {
			return 0
		}
		s.batch.catalog = snapshot
		s.statements.SetCatalog(snapshot, false)
	}
	request, name := classify.Read(data, o.MaxPacketSize, s.statements.ScanOptions())
	if st := s.statements.Lookup(name); st != nil && s.statements.Renames() {
		s.batch.statement, request.Fingerprint = st, s.statements.Fingerprint(st)
	}
	if request.Fingerprint == 0 {
		return 0
	}
	s.batch.request = request
	if s.batch.alone || !o.Shared.latencies.KnownFast(request.Fingerprint) {
		return 0
	}
	if s.state.SharesBatches() {
		return 1
	}
	return s.Tag() | 2
}

// batchRequest returns the request that BatchKey has looked at, if any.
func (s *Session) batchRequest() classify.Request {
	if s.batch == nil {
		return classify.Request{}
	}
	return s.batch.request
}

func (s *Session) forgetBatch() {
	if s.batch != nil {
		*s.batch = batchCandidate{}
	}
}

// RecordLatency notes how the request that BatchKey looked at has run, in a batch or alone. It returns the request's size.
func (s *Session) RecordLatency(fast bool) (size int) {
	request := s.batchRequest()
	if request.Size > 0 {
		s.options.Shared.latencies.Record(request.Fingerprint, fast)
		s.forgetBatch()
	}
	return request.Size
}

// TakesBatch reports whether the backend needs no request of ours before a client's.
func (b *Backend) TakesBatch() bool { return b.used && b.state.Known() && !b.statements.HasAliases() }

// AddToBatch adds the request, which is at the start of data, if the backend has all that it needs.
func (s *Session) AddToBatch(b *Backend, data []byte, batch *Batch) bool {
	if s.batch == nil {
		return false
	}
	s.batch.alone = true
	if s.batch.request.Size == 0 || s.refusal != nil || s.left {
		return false
	}
	if watch := s.options.Catalog; watch != nil {
		if snapshot, recent := watch.Current(); !recent || snapshot != s.batch.catalog || !b.state.HasEpoch(snapshot) {
			return false
		}
	}
	var name string
	if st := s.batch.statement; st != nil {
		name = b.statements.EntryName(&s.statements, st)
	}
	if s.batch.statement != nil && name == "" || !s.addReplay(b, batch) {
		return false
	}
	out := &batch.Out
	data = data[:s.batch.request.Size]
	if name != "" {
		bind, _ := proto.Next(data)
		out.Copy(out.BindAs(bind, name))
		data = data[bind.Size:]
	}
	out.Copy(data)
	if s.BatchReadies() > 1 {
		out.Message(proto.Sync)
	}
	s.runsUnlinked, s.wantsBackend, s.last = true, false, nil
	// This counts as a link even if the reply is dropped, so the backend's last client knows that another has used it.
	b.links++
	return true
}

// Requeue takes back a request that has not run, or that has been rolled back. It is then offered again.
func (s *Session) Requeue() { s.runsUnlinked = false }

// FromBatch is FromServer for the session whose reply is next, and whose request is at the start of sent. It reports
// whether the reply is complete. If the backend is then Lost, the rest of the batch is lost with it.
func (s *Session) FromBatch(b *Backend, sent, data []byte, plan *Plan) (consumed int, complete bool) {
	if b.replies.empty() {
		s.beginLink(b)
		b.touched, b.inBatch = true, true
		s.expectBatched(sent, plan)
	}
	s.backend = b
	consumed = s.FromServer(data, plan)
	s.backend = nil
	s.midBatchResponse = b.response.midMessage()
	if !b.replies.empty() {
		return consumed, false
	}
	b.partial = false // What is left is another client's.
	b.Detach()
	s.runsUnlinked = false
	return consumed, true
}

// expectBatched queues the replies to the messages that AddToBatch has sent.
func (s *Session) expectBatched(sent []byte, plan *Plan) {
	b, request := s.backend, s.batch.request
	if s.HasBatchReplay() {
		s.expectReplay()
	}
	statement := s.firstStatement(sent, &b.normalizer)
	if request.Simple {
		b.setPending(b.expectForClient(proto.Query), b.statements.DropUnnamed())
		b.carry(statement)
		if s.BatchReadies() > 1 {
			b.expect(proto.Sync).own = true
		}
		return
	}
	if !request.Parses() {
		plan.Counts.Binds++
	} else if r := b.expectForClient(proto.Parse); !s.left {
		b.setPending(r, b.statements.ParseUnnamed(request.Definition(sent), sqlscan.Effects{}))
	}
	b.expectForClient(proto.Bind).pending = prepared.Uses(s.batch.statement, false)
	if request.Describes {
		b.expectForClient(proto.Describe)
	}
	b.expectForClient(proto.Execute)
	b.carry(statement)
	b.expectForClient(proto.Sync)
}

// checkBatchable follows a request that looked like a mere read. If a function in it has changed a setting, it never
// joins a batch again. A batch that it is in must end, because the later requests may have run under that setting.
func (s *Session) checkBatchable(fingerprint uint64, plan *Plan) {
	b := s.backend
	changed, roleChanged := b.state.ReportedChanges()
	if len(changed) > 0 {
		s.options.Shared.latencies.Exclude(fingerprint)
	}
	if !b.inBatch {
		return
	}
	b.state.AdoptReported()
	if len(changed) > 0 {
		b.lose("a function changed a setting in a pipelined query")
	}
	if roleChanged {
		plan.Fatal = proto.Fatalf(proto.FeatureNotSupported, "a function changed the role in a pipelined query").
			WithHint(`Set session_state_check to "always", or pipeline_depth to 1.`)
	}
}

// CheckCanceled looks at a whole reply in a batch, which another client's cancel request may have hit. It returns the
// reply's size, or 0 if more must come first, and whether the request was canceled, and so rolled back. readies is as
// from BatchReadies.
func CheckCanceled(data []byte, readies int) (size int, canceled bool) {
	for {
		f, ok := proto.Next(data[size:])
		if !ok || !f.Whole() {
			return 0, false
		}
		size += f.Size
		switch f.Kind {
		case proto.ErrorResponse:
			canceled = proto.DecodeError(f.Body()).Code == proto.QueryCanceled
		case proto.ReadyForQuery:
			readies--
		}
		if readies == 0 {
			return size, canceled
		}
	}
}
