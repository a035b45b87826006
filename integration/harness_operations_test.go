//go:build linux

package integration

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
)

// operation is one piece of a worker's work. No two get the same id, so a reply that holds it proves whose it is.
type operation func(ctx context.Context, id int) error

// operations repeats the single SELECTs to make them likelier, because only those can be pipelined.
func (c *worker) operations() []operation {
	return []operation{
		c.read, c.read, c.read, c.read, c.readMuch, c.readLatest, c.readLatest, c.readLatestInBlock,
		c.transfer, c.transfer, c.transfer, c.transfer,
		c.transact, c.batch, c.copyIn, c.failHalfway, c.changeBranch,
	}
}

func (c *worker) read(ctx context.Context, id int) error {
	return c.ask(ctx, c.echo(id), "SELECT echo($1)", strconv.Itoa(id))
}

func (c *worker) readMuch(ctx context.Context, id int) error {
	times := 1 << c.random.IntN(14)
	return c.ask(ctx, strings.Repeat(c.echo(id), times), "SELECT repeat(echo($1), $2)", strconv.Itoa(id), strconv.Itoa(times))
}

// readLatest may run on a standby, and must see what any client has written last.
func (c *worker) readLatest(ctx context.Context, id int) error {
	const sql = "SELECT $1::int || ' ' || branch() || ' sees legs: ' || count(*) FROM ledger WHERE id = $2"
	write, legs := c.workload.ledger.latestWrite()
	return c.ask(ctx, fmt.Sprintf("%d %s sees legs: %d", id, c.branch, legs), sql, strconv.Itoa(id), strconv.Itoa(write))
}

func (c *worker) readLatestInBlock(ctx context.Context, id int) error {
	if err := c.conn.Exec(ctx, "BEGIN READ ONLY").Close(); err != nil {
		return err
	}
	for range 2 {
		if err := c.readLatest(ctx, id); err != nil {
			return err
		}
	}
	return c.command(ctx, "COMMIT")
}

func (c *worker) transfer(ctx context.Context, id int) error {
	return c.recordOutcome(id, c.ask(ctx, c.echo(id), "SELECT transfer($1, $2)", strconv.Itoa(id), c.identity()))
}

const postLeg = "SELECT leg($1, $2, $3)"

func (c *worker) transact(ctx context.Context, id int) error {
	c.workload.ledger.record(id, refused) // until COMMIT is sent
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
	return c.recordOutcome(id, c.command(ctx, "COMMIT"))
}

// batch writes both legs in the implicit transaction that ends at Sync.
func (c *worker) batch(ctx context.Context, id int) error {
	var legs pgconn.Batch
	for _, amount := range []string{"-1", "1"} {
		legs.ExecParams(postLeg, asBytes([]string{strconv.Itoa(id), amount, c.identity()}), nil, nil, nil)
	}
	results, err := c.conn.ExecBatch(ctx, &legs).ReadAll()
	return c.recordOutcome(id, expectValues(results, err, c.echo(id), c.echo(id)))
}

func (c *worker) copyIn(ctx context.Context, id int) error {
	legs := fmt.Sprintf("%[1]d\t-1\t%[2]s\n%[1]d\t1\t%[2]s\n", id, c.identity())
	tag, err := c.conn.CopyFrom(ctx, strings.NewReader(legs), "COPY ledger (id, amount, claimed) FROM STDIN")
	if err == nil && tag.String() != "COPY 2" {
		err = fmt.Errorf("%w: %q to COPY", errWrongReply, tag)
	}
	return c.recordOutcome(id, err)
}

// failHalfway writes a leg and then fails, with an error that holds the id.
func (c *worker) failHalfway(ctx context.Context, id int) error {
	c.workload.ledger.record(id, refused)
	err := c.ask(ctx, "an error", postLeg+"::int", strconv.Itoa(id), "-1", c.identity())
	if hasCode(err, "22P02") && strings.Contains(err.Error(), strconv.Quote(c.echo(id))) {
		return nil
	}
	return err
}

// changeBranch mostly calls a function, whose effect only the catalog tells.
func (c *worker) changeBranch(ctx context.Context, id int) (err error) {
	branch := strconv.Itoa(id % branchCount)
	if c.random.IntN(4) == 0 {
		err = c.conn.Exec(ctx, "SET app.branch = "+branch).Close()
	} else {
		err = c.ask(ctx, branch, "SELECT set_branch($1)", branch)
	}
	if err == nil {
		c.branch = branch
	}
	return err
}

func (c *worker) echo(id int) string { return fmt.Sprintf("%d %s", id, c.identity()) }

// recordOutcome records a write's outcome, given the error of the request that commits it.
func (c *worker) recordOutcome(id int, err error) error {
	switch {
	case err == nil:
		c.workload.ledger.record(id, acknowledged)
	case isRefusal(err):
		c.workload.ledger.record(id, refused)
	default:
		c.workload.ledger.record(id, inDoubt)
	}
	return err
}

// command runs a statement whose tag is its own text.
func (c *worker) command(ctx context.Context, sql string) error {
	results, err := c.conn.Exec(ctx, sql).ReadAll()
	if err == nil && (len(results) != 1 || results[0].CommandTag.String() != sql) {
		return fmt.Errorf("%w to %s", errWrongReply, sql)
	}
	return err
}

// ask runs sql as a simple query, an unnamed statement or a prepared one, and expects one value.
func (c *worker) ask(ctx context.Context, want, sql string, values ...string) error {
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
