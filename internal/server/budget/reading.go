package budget

import (
	"errors"
	"fmt"
	"strconv"
)

// Backend is one connection that counts against max_connections. Role and Database are OIDs.
type Backend struct{ PID, Role, Database uint32 }

// Reading is what a server says about its connections.
type Reading struct {
	Server            string // Server is the same through every address of one server, until it restarts.
	Ceiling, Reserved int
	Self              Backend // Self is the backend that asked.
	Superuser         bool    // Self's role is exempt from the limits below.
	Backends          []Backend
	// RoleLimits and DatabaseLimits have, by OID, the limits of those that some backend uses.
	RoleLimits, DatabaseLimits map[uint32]int

	sections sections // The reading has only what these tell.
	clock    int64    // clock is the server's time, in Unix seconds.
	locks    []heldLock
}

// Sum returns the budget's arithmetic. Every backend but Self counts among the others.
func (r *Reading) Sum(headroom int) Sum {
	return Sum{Ceiling: r.Ceiling, Reserved: r.Reserved, Headroom: headroom, Others: max(0, len(r.Backends)-1)}
}

var errUnexpectedAnswer = errors.New("the server's answer is not PostgreSQL's")

func parseReading(rows [][]*string, asked sections) (*Reading, error) {
	r := &Reading{RoleLimits: map[uint32]int{}, DatabaseLimits: map[uint32]int{}, sections: asked}
	for _, row := range rows {
		err := r.add(row)
		if err != nil {
			return nil, err
		}
	}
	if r.Ceiling == 0 || asked&backendsSection != 0 && r.Self.Role == 0 {
		return nil, errUnexpectedAnswer
	}
	return r, nil
}

func (r *Reading) add(row []*string) error {
	f := fields{row: row}
	switch f.text() {
	case "server":
		r.Server = f.text() + "/" + f.text()
		r.Ceiling = int(f.number())
		r.Reserved = int(f.number() + f.number())
		r.Self.PID, r.clock = f.id(), f.number()
	case "reserved":
		n, _ := strconv.ParseUint(f.text(), 10, 20) // Elsewhere than on RDS, the setting is empty.
		r.Reserved += int(n)
	case "backend":
		b := Backend{f.id(), f.id(), f.id()}
		r.Backends = append(r.Backends, b)
		if b.PID == r.Self.PID {
			r.Self = b
		}
	case "own role":
		r.Self.Role = f.id()
		limit := int(f.number())
		r.Superuser = f.text() == "t"
		if limit >= 0 && !r.Superuser {
			r.RoleLimits[r.Self.Role] = limit
		}
	case "own database":
		r.Self.Database = f.id()
		limit := int(f.number())
		if limit >= 0 {
			r.DatabaseLimits[r.Self.Database] = limit
		}
	case "role":
		oid := f.id()
		r.RoleLimits[oid] = int(f.number())
	case "database":
		oid := f.id()
		r.DatabaseLimits[oid] = int(f.number())
	case "lock":
		r.locks = append(r.locks, heldLock{pid: f.id(), lock: lock{high: f.id(), low: f.id(), wide: f.number() == 1}})
	default:
		return errUnexpectedAnswer
	}
	return f.err
}

// fields reads a row from left to right, and keeps the first fault.
type fields struct {
	row []*string
	err error
}

func (f *fields) text() string {
	if len(f.row) == 0 || f.row[0] == nil {
		f.err = errUnexpectedAnswer
		return ""
	}
	value := *f.row[0]
	f.row = f.row[1:]
	return value
}

func (f *fields) number() int64 {
	n, err := strconv.ParseInt(f.text(), 10, 64)
	if err != nil && f.err == nil {
		f.err = fmt.Errorf("%w: %w", errUnexpectedAnswer, err)
	}
	return n
}

func (f *fields) id() uint32 { return uint32(f.number()) }
