//go:build linux

package integration

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// errand is one piece of a teller's work. No two get the same id, so a reply that holds it proves whose it is.
type errand func(ctx context.Context, id int) error

// errands leans towards lone SELECTs, which alone are pipelined.
func (c *teller) errands() []errand {
	all := []errand{
		c.read, c.read, c.read, c.read, c.readMuch,
		c.transfer, c.transfer, c.transfer, c.transfer,
		c.transact, c.batch, c.copyIn, c.failHalfway,
	}
	if c.roams {
		all = append(all, c.changeBranch)
	}
	return all
}

func (c *teller) read(ctx context.Context, id int) error {
	return c.ask(ctx, c.echo(id), "SELECT echo($1)", strconv.Itoa(id))
}

func (c *teller) readMuch(ctx context.Context, id int) error {
	times := 1 << c.random.IntN(14)
	return c.ask(ctx, strings.Repeat(c.echo(id), times), "SELECT repeat(echo($1), $2)", strconv.Itoa(id), strconv.Itoa(times))
}

func (c *teller) transfer(ctx context.Context, id int) error {
	return c.book(id, c.ask(ctx, c.echo(id), "SELECT transfer($1, $2)", strconv.Itoa(id), c.identity()))
}

const postLeg = "SELECT leg($1, $2, $3)"

func (c *teller) transact(ctx context.Context, id int) error {
	c.bank.ledger.record(id, refused) // until COMMIT is sent
	if err := c.command(ctx, "BEGIN"); err != nil {
		return err
	}
	for _, amount := range []string{"-1", "1"} {
		if err := c.ask(ctx, c.echo(id), postLeg, strconv.Itoa(id), amount, c.identity()); err != nil {
			return err
		}
	}
	if c.random.IntN(4) == 0 {
		return c.command(ctx, "ROLLBACK")
	}
	return c.book(id, c.command(ctx, "COMMIT"))
}

// batch has only its Sync to hold the legs together.
func (c *teller) batch(ctx context.Context, id int) error {
	var legs pgconn.Batch
	for _, amount := range []string{"-1", "1"} {
		legs.ExecParams(postLeg, asBytes([]string{strconv.Itoa(id), amount, c.identity()}), nil, nil, nil)
	}
	results, err := c.conn.ExecBatch(ctx, &legs).ReadAll()
	return c.book(id, expectValues(results, err, c.echo(id), c.echo(id)))
}

func (c *teller) copyIn(ctx context.Context, id int) error {
	legs := fmt.Sprintf("%[1]d\t-1\t%[2]s\n%[1]d\t1\t%[2]s\n", id, c.identity())
	tag, err := c.conn.CopyFrom(ctx, strings.NewReader(legs), "COPY ledger (id, amount, claimed) FROM STDIN")
	if err == nil && tag.String() != "COPY 2" {
		err = fmt.Errorf("%w: %q to COPY", errWrongReply, tag)
	}
	return c.book(id, err)
}

// failHalfway writes a leg and then fails, with an error that holds the id.
func (c *teller) failHalfway(ctx context.Context, id int) error {
	c.bank.ledger.record(id, refused)
	err := c.ask(ctx, "an error", postLeg+"::int", strconv.Itoa(id), "-1", c.identity())
	if hasCode(err, "22P02") && strings.Contains(err.Error(), strconv.Quote(c.echo(id))) {
		return nil
	}
	return err
}

func (c *teller) changeBranch(ctx context.Context, id int) error {
	err := c.conn.Exec(ctx, fmt.Sprintf("SET app.branch = %d", id)).Close()
	if err == nil {
		c.branch = strconv.Itoa(id)
	}
	return err
}

func (c *teller) echo(id int) string { return fmt.Sprintf("%d %s", id, c.identity()) }

// book records a write by the answer to the request that commits it.
func (c *teller) book(id int, err error) error {
	switch {
	case err == nil:
		c.bank.ledger.record(id, acknowledged)
	case isRefusal(err):
		c.bank.ledger.record(id, refused)
	default:
		c.bank.ledger.record(id, inDoubt)
	}
	return err
}

// command runs a statement whose tag is its own text.
func (c *teller) command(ctx context.Context, sql string) error {
	results, err := c.conn.Exec(ctx, sql).ReadAll()
	if err == nil && (len(results) != 1 || results[0].CommandTag.String() != sql) {
		return fmt.Errorf("%w to %s", errWrongReply, sql)
	}
	return err
}

// ask runs sql as a simple query, an unnamed statement or a prepared one, and expects one value.
func (c *teller) ask(ctx context.Context, want, sql string, values ...string) error {
	var result *pgconn.Result
	switch c.random.IntN(3) {
	case 0:
		for i, value := range values {
			sql = strings.Replace(sql, "$"+strconv.Itoa(i+1), "'"+value+"'", 1)
		}
		results, err := c.conn.Exec(ctx, sql).ReadAll()
		return expectValues(results, err, want)
	case 1:
		result = c.conn.ExecParams(ctx, sql, asBytes(values), nil, nil, nil).Read()
	default:
		if !c.prepared[sql] {
			// A cancel can land between Parse and Describe, and leave the name taken.
			if err := c.conn.Deallocate(ctx, sql); err != nil {
				return err
			}
			if _, err := c.conn.Prepare(ctx, sql, sql, nil); err != nil {
				return err
			}
			c.prepared[sql] = true
		}
		result = c.conn.ExecPrepared(ctx, sql, asBytes(values), nil, nil).Read()
	}
	return expectValues([]*pgconn.Result{result}, result.Err, want)
}

func expectValues(results []*pgconn.Result, err error, want ...string) error {
	if err != nil {
		return err
	}
	var got []string
	for _, result := range results {
		for _, values := range result.Rows {
			got = append(got, string(values[0]))
		}
	}
	if got, want := strings.Join(got, "|"), strings.Join(want, "|"); got != want {
		return fmt.Errorf("%w: %.80q (%d bytes), want %.80q (%d bytes)", errWrongReply, got, len(got), want, len(want))
	}
	return nil
}
