package integration

import (
	"strings"
	"testing"
)

func TestAStatementsNameMayBeAsLongAsBehindPgBouncer(t *testing.T) {
	t.Parallel()
	c := startPooler(t, config{}).connect()
	name := strings.Repeat("n", 20_000)
	equal(t, "result", c.batch(parse(name, "SELECT 7"), describe(name), run(name)).value(), "7")
	equal(t, "error of the Close", c.batch(run(name), closeStatement(name)).failure().Code, "")
	equal(t, "error once closed", c.batch(describe(name)).failure().Code, "26000")
}
