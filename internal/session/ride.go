package session

import (
	"strings"

	"pooler/internal/proto"
)

// A session rides when its request goes to a backend in one write with other clients'. It is never attached: its
// replies pass as they are, and it changes nothing until they are complete. So until then the ride can be called off.

// Admits reports whether the backend needs no request of ours before a rider's.
func (b *Backend) Admits() bool {
	return b.used && !b.hidden && !b.uncertain && len(b.aliases) == 0 && b.reported == b.settled
}

// Board adds the request, which is at the start of data, to out, if the backend has all that it needs.
func (s *Session) Board(b *Backend, r Request, data []byte, out *proto.Output) bool {
	if s.canceled || s.left || b.applied != s.settings || b.reported != s.told || b.baseline != s.baseline {
		return false
	}
	data = data[:r.Size]
	if r.named != nil {
		entry := b.cache.Use(s.keyOf(r.named))
		if entry == nil || entry.Shape != r.named.shape {
			return false
		}
		bind, _ := proto.Next(data)
		_, name, tail, _ := cutBind(bind.Body())
		out.Header(proto.Bind, bind.Size-proto.HeaderSize-len(name)+len(entry.Name))
		out.Text(nul)
		out.Text(entry.Name)
		out.Text(nul)
		data = data[bind.Size-len(tail):]
	}
	out.Copy(data)
	s.riding, s.wantsBackend, s.parsed = true, false, false
	b.visit++
	b.unnamedHere, b.foreignSequences = false, true
	return true
}

// Alight calls a ride off. Its request is then offered again.
func (s *Session) Alight() { s.riding = false }

// Outcome says how far a rider's replies have come.
type Outcome uint8

// The outcomes. After Spoiled or Broken, the backend is given up, and with it the riders that are left.
const (
	UnderWay Outcome = iota
	Arrived
	Spoiled // it has arrived, but has changed a setting under those behind it
	Broken
)

// Ride takes the backend's bytes for the rider that is first in line, whose request is at the start of sent.
func (s *Session) Ride(b *Backend, r Request, sent, data []byte, plan *Plan) (consumed int, outcome Outcome) {
	rest := data
	for len(rest) > 0 && outcome == UnderWay {
		if b.response.remaining > 0 {
			rest = rest[len(b.response.take(rest, &plan.ToClient)):]
			continue
		}
		f, ok := proto.Next(rest)
		streams := f.Kind == proto.DataRow || f.Kind == proto.NoticeResponse || f.Size > maxBuffered && f.Kind == proto.ErrorResponse
		if !ok || !streams && !f.Whole() && f.Size >= proto.HeaderSize && f.Size <= maxResponse {
			break
		}
		if f.Size < proto.HeaderSize || !streams && !f.Whole() {
			return 0, s.breakRide(b, f, plan)
		}
		b.response = stream{remaining: f.Size - len(f.Bytes), passing: true}
		rest, outcome = rest[len(f.Bytes):], s.takeRidden(b, r, sent, f, plan)
	}
	s.ridingMidMessage = b.response.remaining > 0
	return len(data) - len(rest), outcome
}

func (s *Session) takeRidden(b *Backend, r Request, sent []byte, f proto.Frame, plan *Plan) Outcome {
	switch f.Kind {
	case proto.DataRow, proto.RowDescription, proto.CommandComplete, proto.BindComplete, proto.NoData, proto.NoticeResponse:
	case proto.ParseComplete:
		s.parsed = true
	case proto.ErrorResponse:
		if !f.Whole() {
			break
		}
		err := proto.DecodeError(f.Body())
		if err.IsFatal() {
			b.Distrust(err.Message)
			plan.Fatal = err
			return Broken
		}
		if b.renameError(f, err, r.named, plan) {
			return UnderWay
		}
	case proto.ParameterStatus:
		b.report(f.Body())
		return UnderWay
	case proto.NotificationResponse:
		b.Distrust("a function has run LISTEN on it")
		return UnderWay
	case proto.ReadyForQuery:
		if string(f.Body()) != string(proto.Idle) {
			return s.breakRide(b, f, plan)
		}
		outcome := s.arrive(b, r, sent, plan)
		plan.ToClient.Forward(f.Bytes)
		return outcome
	default:
		return s.breakRide(b, f, plan)
	}
	plan.ToClient.Forward(f.Bytes)
	return UnderWay
}

func (s *Session) breakRide(b *Backend, f proto.Frame, plan *Plan) Outcome {
	plan.Fatal = unexpectedMessage(f)
	b.Distrust(plan.Fatal.Message)
	return Broken
}

// completeUnlinked does to the session what its request has done, with no backend attached.
func (s *Session) completeUnlinked(r Request, sent []byte, plan *Plan) {
	s.riding, s.last = false, nil
	plan.Counts.Queries++
	plan.Counts.Transactions++
	switch {
	case r.named != nil:
		plan.Counts.Binds++
	case r.simple || !s.parsed || s.left:
		s.unnamed = nil
	default:
		if s.unnamed == nil {
			s.unnamed = new(statement)
		}
		_, _, body, _ := cutParse(sent[proto.HeaderSize:r.parse])
		*s.unnamed = statement{body: append(s.unnamed.body[:0], body...)}
		s.unnamed.id.Context = s.parseContext()
	}
}

// arrive ends a ride, and takes what the server has reported during it.
func (s *Session) arrive(b *Backend, r Request, sent []byte, plan *Plan) Outcome {
	s.completeUnlinked(r, sent, plan)
	if b.reported == s.told {
		return Arrived
	}
	outcome := Arrived
	for name := range b.reported.Changes(b.settled) {
		if name == "is_superuser" {
			plan.Fatal = proto.Fatalf(proto.FeatureNotSupported, "a function changed the role in a pipelined query").
				WithHint(`Set session_state_check to "always", or pipeline_depth to 1.`)
		} else if readOnly(strings.ToLower(name)) {
			continue
		}
		outcome = Spoiled
	}
	if outcome == Spoiled {
		s.options.Shared.bar(r.pattern)
		b.Distrust("a function changed a setting in a pipelined query")
	}
	s.backend = b
	s.adoptReported()
	s.backend = nil
	s.announce(b.reported, plan)
	return outcome
}

// Vet looks at the whole of a rider's reply, which another's cancel request may have hit. It returns the reply's
// size, or 0 if more must come first, and whether it was cancelled, and so rolled back.
func Vet(data []byte) (size int, canceled bool) {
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
			return size, canceled
		}
	}
}

// Watch bars r from rides if the link that has just begun changes a reported setting.
func (s *Session) Watch(r Request) { s.backend.pattern = r.pattern }
