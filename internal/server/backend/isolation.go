package backend

import (
	"context"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// QueryReadCommitted is Query for one statement with one argument, whatever the role's default isolation. Under
// serializable, a standby would refuse the statement, and a primary might delay or abort it.
func (c *Conn) QueryReadCommitted(ctx context.Context, sql, argument string) ([][]*string, error) {
	// This lasts until the Sync, so nothing is left on a backend that another pooler shares. Unlike BEGIN, it needs no
	// ROLLBACK after an error, and unlike SET TRANSACTION, it logs no warning outside a transaction block.
	const setIsolation = "SET transaction_isolation TO 'read committed'"
	h := proto.NewExactHandshake(c.Net)
	h.Queue(&pgproto3.Parse{Query: setIsolation}, &pgproto3.Bind{}, &pgproto3.Execute{})
	h.Queue(&pgproto3.Parse{Query: sql}, &pgproto3.Bind{Parameters: [][]byte{[]byte(argument)}}, &pgproto3.Execute{})
	h.Queue(&pgproto3.Sync{})
	return c.exchange(ctx, h)
}
