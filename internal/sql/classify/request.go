// Package classify tells which requests only read, which statements are the same but for their constants, and which of
// those have been fast. It needs no server, and keeps nothing about a client.
package classify

import (
	"bytes"

	"pooler/internal/proto"
	"pooler/internal/sql/sqlscan"
)

// maxSize bounds a request that may share a write with other clients' requests.
const maxSize = 8 << 10

// Request is one statement and no more: a Query, or one Bind and Execute of the unnamed portal, and their Sync.
// The zero value stands for any other request.
type Request struct {
	// Size counts the bytes of all its messages.
	Size int
	// Fingerprint is 0 if the request has no text, because it binds a named statement.
	Fingerprint uint64
	// Simple is set for a Query, and Describes for a Bind that a Describe follows.
	Simple, Describes bool

	// Unsynced is set if the series goes on with another statement, in place of the Sync.
	Unsynced bool

	parseSize int
}

// Read looks for a Request that only reads, at the start of data. If that binds a named statement, the caller must check
// the statement.
func Read(data []byte, maxPacketSize int, options sqlscan.Options) (r Request, statement []byte) {
	r, text, statement := ReadStatement(data, maxPacketSize)
	if r.Unsynced {
		return Request{}, nil
	}
	if r.Size == 0 || len(statement) > 0 {
		return r, statement
	}
	if !OnlyReads(text, options) {
		return Request{}, nil
	}
	r.Fingerprint = Fingerprint(text)
	return r, nil
}

// ReadStatement looks for any Request at the start of data, and returns its text or else its statement's name.
func ReadStatement(data []byte, maxPacketSize int) (r Request, text, statement []byte) {
	data = data[:min(len(data), maxSize)]
	take := func(kind byte) ([]byte, bool) {
		f, ok := proto.Next(data[r.Size:])
		if !ok || f.Kind != kind || !f.Whole() || f.CheckRequest(maxPacketSize) != nil {
			return nil, false
		}
		r.Size += f.Size
		return f.Body(), true
	}
	if body, ok := take(proto.Query); ok {
		text, rest, ok := proto.CutString(body)
		if !ok || len(rest) > 0 {
			return Request{}, nil, nil
		}
		return Request{Size: r.Size, Simple: true}, text, nil
	}
	if body, ok := take(proto.Parse); ok {
		statement, text, _, ok = proto.CutParse(body)
		if !ok || len(statement) > 0 {
			return Request{}, nil, nil
		}
		r.parseSize = r.Size
	}
	body, _ := take(proto.Bind)
	portal, statement, _, ok := proto.CutBind(body)
	if !ok || len(portal) > 0 || r.Parses() != (len(statement) == 0) {
		return Request{}, nil, nil
	}
	const unnamedPortal, allRows = "\x00", "\x00\x00\x00\x00"
	body, r.Describes = take(proto.Describe)
	if r.Describes && string(body) != "P"+unnamedPortal {
		return Request{}, nil, nil
	}
	execute, _ := take(proto.Execute)
	if len(execute) != len(unnamedPortal+allRows) || execute[0] != 0 {
		return Request{}, nil, nil
	}
	if next, ok := proto.Next(data[r.Size:]); ok && (next.Kind == proto.Parse || next.Kind == proto.Bind) {
		r.Unsynced = true
		return r, text, statement
	}
	if _, ok := take(proto.Sync); !ok || string(execute) != unnamedPortal+allRows {
		return Request{}, nil, nil
	}
	return r, text, statement
}

// BindsNothing reports whether the request, which is at the start of data, declares and gives no parameter.
func (r Request) BindsNothing(data []byte) bool {
	const noItems = "\x00\x00"
	if r.Simple {
		return true
	}
	_, types, _ := proto.CutString(r.Definition(data))
	bind, _ := proto.Next(data[r.parseSize:])
	_, _, tail, _ := proto.CutBind(bind.Body())
	// One format for all of the result's columns may follow.
	formats, ok := bytes.CutPrefix(tail, []byte(noItems+noItems))
	return (!r.Parses() || string(types) == noItems) && ok && (string(formats) == noItems || len(formats) == 4 && string(formats[:3]) == "\x00\x01\x00")
}

// Parses reports whether the request begins with a Parse of the unnamed statement.
func (r Request) Parses() bool { return r.parseSize > 0 }

// Definition returns what that Parse defines, or nil if there is none. The request is at the start of data.
func (r Request) Definition(data []byte) []byte {
	if !r.Parses() {
		return nil
	}
	_, _, definition, _ := proto.CutParse(data[proto.HeaderSize:r.parseSize])
	return definition
}
