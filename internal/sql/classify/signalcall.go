package classify

import (
	"cmp"
	"encoding/binary"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgtype"

	"pooler/internal/proto"
	"pooler/internal/sql/normalize"
	"pooler/internal/sql/sqlscan"
)

var loneCall = regexp.MustCompile(`(?i)^select ` + signalFunction +
	` ?(?:cast ?\( ?(\?|\$1) as int(?:eger|4)? ?\)|(\?|\$1)(?: ?:: ?int(?:eger|4)?)?) ?\)(?: ?as (` + identifier + `))?$`)

// SignalCall is a request that the pooler can answer with no backend, since it only prepares or runs a lone call. The
// query that it stops may hold the last one.
type SignalCall struct {
	Signal
	// Size counts the bytes of all its messages.
	Size int
	// Simple is set for a Query, and Executes unless it only prepares.
	Simple, Executes bool
	// Parse is the body of its Parse, or nil.
	Parse []byte
	// Reply is what PostgreSQL would send before ReadyForQuery.
	Reply []byte
}

// callReader goes through the messages of one request.
type callReader struct {
	SignalCall
	rest          []byte
	maxPacketSize int

	column pgproto3.FieldDescription
	// constant is the argument, unless that is a parameter.
	constant string
}

// ReadSignalCall returns the call at the start of data, or nil. prepared returns the text of a named statement, or nil.
func ReadSignalCall(data []byte, maxPacketSize int, options sqlscan.Options, prepared func(name []byte) []byte) *SignalCall {
	first, ok := proto.Next(data)
	if !ok || !first.Whole() || first.CheckRequest(maxPacketSize) != nil {
		return nil
	}
	var name, text []byte
	switch first.Kind {
	case proto.Query:
		text, _, _ = proto.CutString(first.Body())
	case proto.Parse:
		name, text, _, _ = proto.CutParse(first.Body())
	case proto.Bind:
		_, name, _, _ = proto.CutBind(first.Body())
		text = prepared(name)
	}
	const longest = 1000
	if len(text) > longest || !MaySignal(text) {
		return nil
	}
	r := &callReader{rest: data, maxPacketSize: maxPacketSize}
	if !r.readText(text, options) || !r.readQuery() && !r.readSeries(string(name)) {
		return nil
	}
	return &r.SignalCall
}

func (r *callReader) readText(text []byte, options sqlscan.Options) bool {
	var n normalize.Normalizer
	match := loneCall.FindStringSubmatch(string(n.Text(text, options)))
	if match == nil || len(match[4]) > proto.MaxName {
		return false
	}
	function, argument, alias := strings.ToLower(match[1]), match[2]+match[3], match[4]
	if !strings.HasPrefix(alias, `"`) {
		alias = strings.ToLower(alias)
	}
	if argument == "?" {
		r.constant = strings.TrimSuffix(strings.TrimPrefix(string(n.FirstConstant()), "'"), "'")
	}
	r.Terminates = function == terminateFunction
	r.column = pgproto3.FieldDescription{
		Name: []byte(cmp.Or(strings.Trim(alias, `"`), function)), DataTypeOID: pgtype.BoolOID, DataTypeSize: 1, TypeModifier: -1,
	}
	return argument != "?" || r.setPID(r.constant)
}

func (r *callReader) setPID(text string) bool {
	pid, err := strconv.ParseUint(text, 10, 31)
	r.PID = uint32(pid)
	return err == nil
}

// take passes over the next message, if that is of the kind and decodes.
func (r *callReader) take(kind byte, message pgproto3.Message) (body []byte, ok bool) {
	f, ok := proto.Next(r.rest)
	if !ok || f.Kind != kind || !f.Whole() || f.CheckRequest(r.maxPacketSize) != nil || message.Decode(f.Body()) != nil {
		return nil, false
	}
	r.rest = r.rest[f.Size:]
	r.Size += f.Size
	return f.Body(), true
}

func (r *callReader) reply(messages ...pgproto3.Message) {
	r.Reply = proto.Append(r.Reply, messages...)
}

func (r *callReader) describeRow() {
	r.reply(&pgproto3.RowDescription{Fields: []pgproto3.FieldDescription{r.column}})
}

func (r *callReader) execute() {
	yes := []byte{'t'}
	if r.column.Format == pgproto3.BinaryFormat {
		yes[0] = 1
	}
	r.Executes = true
	r.reply(&pgproto3.DataRow{Values: [][]byte{yes}}, &pgproto3.CommandComplete{CommandTag: []byte("SELECT 1")})
}

func (r *callReader) readQuery() bool {
	if r.constant == "" {
		return false
	}
	_, r.Simple = r.take(proto.Query, new(pgproto3.Query))
	if r.Simple {
		r.describeRow()
		r.execute()
	}
	return r.Simple
}

// readSeries reads a Parse, a run of the statement or both, and their Sync.
func (r *callReader) readSeries(name string) bool {
	var types []uint32
	if r.constant == "" {
		types = []uint32{pgtype.Int4OID}
	}
	var parse pgproto3.Parse
	var describe pgproto3.Describe
	var bind pgproto3.Bind
	var parses bool
	if r.Parse, parses = r.take(proto.Parse, &parse); parses {
		declared := slices.DeleteFunc(parse.ParameterOIDs, func(oid uint32) bool { return oid == 0 })
		if len(declared) > 0 && !slices.Equal(declared, types) {
			return false
		}
		r.reply(&pgproto3.ParseComplete{})
	}
	if _, ok := r.take(proto.Describe, &describe); ok {
		if describe != (pgproto3.Describe{ObjectType: proto.Statement, Name: name}) {
			return false
		}
		r.reply(&pgproto3.ParameterDescription{ParameterOIDs: types})
		r.describeRow()
	}
	if _, ok := r.take(proto.Bind, &bind); ok {
		if bind.PreparedStatement != name || len(bind.Parameters) != len(types) || !r.readRun(&bind) {
			return false
		}
	}
	_, synced := r.take(proto.Sync, new(pgproto3.Sync))
	return synced
}

// readRun reads what follows a Bind, up to its Execute.
func (r *callReader) readRun(bind *pgproto3.Bind) bool {
	if bind.DestinationPortal != "" || len(bind.ResultFormatCodes) > 1 || len(bind.ParameterFormatCodes) > 1 {
		return false
	}
	for _, value := range bind.Parameters {
		isBinary := slices.Contains(bind.ParameterFormatCodes, pgproto3.BinaryFormat)
		if isBinary && len(value) == 4 {
			r.PID = binary.BigEndian.Uint32(value)
		} else if isBinary || !r.setPID(string(value)) {
			return false
		}
	}
	if slices.Contains(bind.ResultFormatCodes, pgproto3.BinaryFormat) {
		r.column.Format = pgproto3.BinaryFormat
	}
	r.reply(&pgproto3.BindComplete{})
	var describe pgproto3.Describe
	if _, ok := r.take(proto.Describe, &describe); ok {
		if describe != (pgproto3.Describe{ObjectType: proto.Portal}) {
			return false
		}
		r.describeRow()
	}
	var execute pgproto3.Execute
	_, ok := r.take(proto.Execute, &execute)
	r.execute()
	return ok && execute.Portal == "" && execute.MaxRows != 1
}
