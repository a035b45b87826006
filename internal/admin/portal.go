package admin

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5/pgproto3"
)

// rowsPerFlush bounds the encoded rows held for a long result.
const rowsPerFlush = 256

// A portal is one run of a call. The simple and the extended protocol both run commands through it.
type portal struct {
	call    // call has a nil command for an empty query.
	formats formats
	started bool
	result  rows
	sent    int
}

func (c call) columns() []cell {
	if c.command == nil {
		return nil
	}
	return c.header
}

// start runs the portal's command, or takes its snapshot, unless that is done.
func (c *Console) start(ctx context.Context, p *portal) error {
	// Earlier results go out first, since PAUSE may take long and SHUTDOWN never answers.
	if err := cmp.Or(context.Cause(ctx), c.wire.Flush(), p.authorize(c.access())); err != nil || p.started {
		return err
	}
	p.started = true
	c.counters.Queries.Add(1)
	c.counters.Transactions.Add(1)
	if p.rows != nil {
		p.result = p.rows(c.pooler)
		return nil
	}
	if p.controls() {
		c.logCommand(p.name)
		if c.txBlock != nil {
			c.txBlock.acted = true
		}
	}
	return commandError(ctx, p.do(ctx, c, p.arguments))
}

// fetch sends up to limit rows of a started portal, or all for 0, and then what ends the reply.
func (c *Console) fetch(ctx context.Context, p *portal, limit int) error {
	end := p.result.count
	if limit > 0 {
		end = min(end, p.sent+limit)
	}
	for p.sent < end {
		row, err := p.formats.encode(c.types, p.result.at(p.sent))
		if err != nil {
			return err
		}
		c.wire.Queue(row)
		p.sent++
		if p.sent%rowsPerFlush == 0 {
			if err := cmp.Or(c.wire.Flush(), context.Cause(ctx)); err != nil {
				return err
			}
		}
	}
	if p.sent < p.result.count {
		c.wire.Queue(&pgproto3.PortalSuspended{})
		return nil
	}
	tag := p.verb()
	if p.tag != nil {
		tag = validText(p.tag(p.arguments))
	}
	c.wire.Queue(&pgproto3.CommandComplete{CommandTag: []byte(tag)})
	return nil
}
