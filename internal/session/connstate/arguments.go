package connstate

import (
	"slices"
	"strings"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// Arguments are the values of a statement's parameters, which may hold a setting's name.
type Arguments struct {
	// Bound is the end of a Bind or a FunctionCall, from the parameters' formats on.
	Bound []byte
	// executed has the arguments of an EXECUTE command.
	executed []sqlscan.Arg
}

func (a Arguments) at(n int) (value string, isBinary, ok bool) {
	if n >= 1 && n <= len(a.executed) {
		return a.executed[n-1].Text, false, a.executed[n-1].Constant
	}
	raw, isBinary, ok := proto.Parameter(a.Bound, n)
	return string(raw[:min(len(raw), maxSettingName+1)]), isBinary, ok
}

func (a Arguments) isTrue(n int) bool {
	value, isBinary, _ := a.at(n)
	if isBinary {
		return value == "\x01"
	}
	return slices.Contains([]string{"t", "true", "on", "y", "yes", "1"}, strings.ToLower(value))
}

// FunctionEffects knows the built-in functions that touch connection state, for a FunctionCall. Their OIDs never change.
func FunctionEffects(oid uint32) sqlscan.Effects {
	const (
		nextval, currval, setval, setvalCalled, lastval = 1574, 1575, 1576, 1765, 2559
		setConfig, firstAdvisory, lastAdvisory          = 2078, 2880, 2892
		firstUnlock, firstPairLock, firstPairUnlock     = 2884, 2886, 2890
		firstUserObject                                 = 16384
	)
	switch {
	case oid == setConfig:
		return sqlscan.Result{
			Flags:    sqlscan.Sets | sqlscan.AltersParsing,
			Settings: []sqlscan.Setting{{Name: []sqlscan.Part{{Param: 1}}, LocalParam: 3}},
		}.Effects()
	case oid >= firstAdvisory && oid < firstUnlock, oid >= firstPairLock && oid < firstPairUnlock:
		return sqlscan.Effects{Flags: sqlscan.Locks | sqlscan.Pins}
	case oid >= firstAdvisory && oid <= lastAdvisory:
		return sqlscan.Effects{Flags: sqlscan.Locks}
	case oid >= firstUserObject:
		return sqlscan.Effects{Flags: sqlscan.Opaque} // The catalog knows functions only by name.
	case oid == currval, oid == lastval:
		return sqlscan.Effects{Flags: sqlscan.ReadsSequence}
	case oid == nextval, oid == setval, oid == setvalCalled:
		return sqlscan.Effects{Flags: sqlscan.AdvancesSequence}
	}
	return sqlscan.Effects{}
}
