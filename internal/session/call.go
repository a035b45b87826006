package session

import (
	"encoding/binary"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

const oidSize = 4

func (s *Session) takeFunctionCall(f proto.Frame, plan *Plan) bool {
	b := s.backend
	if len(f.Body()) < oidSize {
		s.forward(f, plan)
		return true
	}
	e := functionEffects(binary.BigEndian.Uint32(f.Body()))
	if ready, refused := s.prepareFor(f.Kind, e, plan); !ready {
		return refused
	}
	s.suspect(e, arguments{bound: f.Body()[oidSize:]})
	s.forward(f, plan)
	b.endBatch()
	return true
}

// functionEffects knows the built-in functions that touch connection state. Their OIDs never change.
func functionEffects(oid uint32) effects {
	const (
		nextval, currval, setval, setvalCalled, lastval = 1574, 1575, 1576, 1765, 2559
		setConfig, firstAdvisory, lastAdvisory          = 2078, 2880, 2892
	)
	switch {
	case oid == setConfig:
		return effectsOf(sqlscan.Result{
			Flags:    sqlscan.Sets | sqlscan.AltersParsing,
			Settings: []sqlscan.Setting{{Name: []sqlscan.Part{{Param: 1}}, LocalParam: 3}},
		})
	case oid >= firstAdvisory && oid <= lastAdvisory:
		return effects{flags: sqlscan.Locks}
	case oid == currval, oid == lastval:
		return effects{flags: sqlscan.ReadsSequence}
	case oid == nextval, oid == setval, oid == setvalCalled:
		return effects{flags: sqlscan.AdvancesSequence}
	}
	return effects{}
}
