package session

import (
	"slices"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// One client's state lives in a process that serves all the others, so it is bounded where PostgreSQL's is not.
const (
	maxStatements   = 200_000
	maxChannels     = 50_000
	maxSettings     = 2_000
	maxSettingBytes = 8 << 20
)

// refusesStatement fails a request that would prepare one statement too many.
func (s *Session) refusesStatement(request byte, named bool, e effects, plan *Plan) bool {
	if len(s.names) < maxStatements || !named && !slices.ContainsFunc(e.ops(), func(op sqlscan.Op) bool { return op.Kind == sqlscan.OpPrepare }) {
		return false
	}
	s.refuse(request, proto.Errorf(proto.ProgramLimitExceeded, "a client can have at most %d prepared statements", maxStatements).
		WithHint("Close or DEALLOCATE those that are no longer used."), plan)
	return true
}

// excess is for state that has committed already, so its error ends the client.
func (s *Session) excess() *proto.Error {
	if len(s.Channels()) > maxChannels {
		return proto.Fatalf(proto.ProgramLimitExceeded, "a client can listen to at most %d channels", maxChannels)
	}
	count, size := 0, 0
	for name, value := range s.settings.All() {
		count, size = count+1, size+len(name)+len(value)
	}
	if count > maxSettings || size > maxSettingBytes {
		return proto.Fatalf(proto.ProgramLimitExceeded, "a client can have at most %d settings, of %d bytes in all", maxSettings, maxSettingBytes)
	}
	return nil
}
