package admin

import (
	"context"
	"slices"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// These bound what a console user can make us hold. A portal may hold a whole snapshot.
const (
	maxStatements = 1024
	maxPortals    = 16
	maxKept       = 8 << 10 // maxKept bounds the bytes of a statement's name and text, or of a portal's name.
)

// SQLSTATEs that only the console raises.
const (
	invalidCursorName  = "34000"
	duplicateCursor    = "42P03"
	duplicateStatement = "42P05"
)

func (c *Console) statement(name string) (call, error) {
	statement, ok := c.statements[name]
	if !ok {
		return call{}, proto.Errorf(proto.InvalidStatementName, `prepared statement "%.200s" does not exist`, name)
	}
	return statement, nil
}

func (c *Console) portal(name string) (*portal, error) {
	p, ok := c.portals[name]
	if !ok {
		return nil, proto.Errorf(invalidCursorName, `portal "%.200s" does not exist`, name)
	}
	return p, nil
}

func (c *Console) prepare(m *pgproto3.Parse) error {
	if m.Name == "" {
		delete(c.statements, "")
	}
	calls, err := parse(c.commands(), m.Query)
	switch _, exists := c.statements[m.Name]; {
	case err != nil:
		return err
	case len(calls) > 1:
		return proto.Errorf(proto.SyntaxError, "cannot insert multiple commands into a prepared statement")
	case len(m.ParameterOIDs) > 0:
		return proto.Errorf(proto.FeatureNotSupported, "console commands take no parameters")
	case exists:
		return proto.Errorf(duplicateStatement, `prepared statement "%.200s" already exists`, m.Name)
	case len(c.statements) >= maxStatements || len(m.Name)+len(m.Query) > maxKept:
		return proto.Errorf(proto.ProgramLimitExceeded, "a console holds at most %d prepared statements of %d bytes", maxStatements, maxKept)
	}
	c.statements[m.Name] = call{}
	if len(calls) == 1 {
		c.statements[m.Name] = calls[0]
	}
	c.wire.Queue(&pgproto3.ParseComplete{})
	return nil
}

func (c *Console) bind(m *pgproto3.Bind) error {
	if m.DestinationPortal == "" {
		delete(c.portals, "")
	}
	statement, err := c.statement(m.PreparedStatement)
	wanted := m.ResultFormatCodes
	columns := len(statement.columns())
	switch _, exists := c.portals[m.DestinationPortal]; {
	case err != nil:
		return err
	case len(m.Parameters) > 0:
		return refuse("bind message supplies %d parameters, but console commands take none", len(m.Parameters))
	case len(wanted) > 1 && len(wanted) != columns:
		return refuse("bind message has %d result formats but query has %d columns", len(wanted), columns)
	case slices.ContainsFunc(wanted, func(f int16) bool { return f != pgproto3.TextFormat && f != pgproto3.BinaryFormat }):
		return proto.Errorf(proto.InvalidParameterValue, "unsupported format code")
	case exists:
		return proto.Errorf(duplicateCursor, `portal "%.200s" already exists`, m.DestinationPortal)
	case len(c.portals) >= maxPortals || len(m.DestinationPortal) > maxKept:
		return proto.Errorf(proto.ProgramLimitExceeded, "a console holds at most %d portals, with names of %d bytes", maxPortals, maxKept)
	}
	c.portals[m.DestinationPortal] = &portal{call: statement, formats: wanted}
	c.wire.Queue(&pgproto3.BindComplete{})
	return nil
}

func (c *Console) describe(m *pgproto3.Describe) error {
	switch m.ObjectType {
	case proto.Statement:
		statement, err := c.statement(m.Name)
		if err == nil {
			c.wire.Queue(&pgproto3.ParameterDescription{}, formats(nil).describe(statement.columns()))
		}
		return err
	case proto.Portal:
		p, err := c.portal(m.Name)
		if err == nil {
			c.wire.Queue(p.formats.describe(p.columns()))
		}
		return err
	}
	return refuse("invalid DESCRIBE message subtype %d", m.ObjectType)
}

func (c *Console) execute(ctx context.Context, m *pgproto3.Execute) error {
	p, err := c.portal(m.Portal)
	switch {
	case err != nil:
		return err
	case p.command == nil:
		c.wire.Queue(&pgproto3.EmptyQueryResponse{})
		return nil
	case p.started && p.rows == nil:
		return proto.Errorf(proto.NotInPrerequisiteState, `portal "%.200s" cannot be run`, m.Portal)
	}
	if err := c.start(ctx, p); err != nil {
		return err
	}
	return c.fetch(ctx, p, int(int32(m.MaxRows))) // PostgreSQL reads it as signed
}

func (c *Console) close(m *pgproto3.Close) error {
	switch m.ObjectType {
	case proto.Statement:
		delete(c.statements, m.Name)
	case proto.Portal:
		delete(c.portals, m.Name)
	default:
		return refuse("invalid CLOSE message subtype %d", m.ObjectType)
	}
	c.wire.Queue(&pgproto3.CloseComplete{})
	return nil
}
