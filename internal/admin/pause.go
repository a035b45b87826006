package admin

import (
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/config"
	"pooler/internal/observe/stats"
	"pooler/internal/process/wait"
	"pooler/internal/proto"
)

const (
	// firstNoticeDelay keeps a PAUSE quiet that only waits for ordinary queries.
	firstNoticeDelay = 500 * time.Millisecond
	// noticeInterval is how often the blockers are looked at again. A notice follows only if they have changed.
	noticeInterval = 2 * time.Second
)

// PauseTimeout is the error of a PAUSE that has given up.
type PauseTimeout struct {
	Blockers stats.Blockers
	// StillPaused is set if another command has paused the database too.
	StillPaused bool
}

func (*PauseTimeout) Error() string { return "PAUSE timed out" }

// pauseArguments goes by the number of words, so a lone "timeout" is the name of a database.
func pauseArguments(words []string) (arguments, error) {
	keyword := len(words) - 2
	if keyword < 0 || !strings.EqualFold(words[keyword], "TIMEOUT") {
		return optionalDatabase(words)
	}
	a, err := optionalDatabase(words[:keyword])
	if err != nil {
		return a, err
	}
	a.timeout, err = config.ParseTime(words[keyword+1])
	if err != nil || a.timeout == 0 {
		return a, refuse("invalid TIMEOUT '%.200s'", words[keyword+1]).
			WithHint("Give a time above 0, in seconds (5, 1.5) or with a unit (500ms, 2m). Without TIMEOUT there is no limit.")
	}
	return a, nil
}

func pause(ctx context.Context, c *Console, a arguments) error {
	defer c.startNotices(ctx, a)()
	if a.timeout == 0 {
		return c.pooler.Pause(ctx, a.target)
	}
	err := c.pooler.PauseWithin(ctx, a.target, a.timeout)
	timedOut, ok := errors.AsType[*PauseTimeout](err)
	if !ok {
		return err
	}
	outcome, hint := "has resumed", "Try again once they are done, or end them with KILL_CLIENT."
	if timedOut.StillPaused {
		outcome, hint = "another PAUSE or KILL is still in force", "RESUME ends that."
	}
	summary, detail := describeBlockers(timedOut.Blockers)
	failure := proto.Errorf(proto.QueryCanceled, "PAUSE timed out after %v, and %s; it waited for %s", a.timeout, outcome, summary)
	failure.Detail, failure.Hint = detail, hint
	return failure
}

// startNotices lends the writing half of the wire to another goroutine until stop returns. So a console that does not
// read cannot delay the end of a pause.
func (c *Console) startNotices(ctx context.Context, a arguments) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	panicked := make(chan string, 1)
	go func() {
		defer close(panicked)
		defer func() {
			if value := recover(); value != nil {
				panicked <- fmt.Sprintf("%v\n\n%s", value, debug.Stack())
			}
		}()
		c.sendNotices(ctx, a)
	}()
	return func() {
		cancel()
		if report, ok := <-panicked; ok {
			panic(report)
		}
	}
}

func (c *Console) sendNotices(ctx context.Context, a arguments) {
	delay := firstNoticeDelay
	if a.timeout > 0 {
		delay = min(delay, a.timeout/2)
	}
	var told *stats.Blockers
	for ; wait.For(ctx, time.After(delay)); delay = noticeInterval {
		blockers := c.pooler.Blockers(a.target)
		if ctx.Err() != nil || told != nil && sameBlockers(*told, blockers) {
			continue
		}
		told = &blockers
		summary, detail := describeBlockers(blockers)
		c.wire.Queue(&pgproto3.NoticeResponse{
			Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: "PAUSE is waiting for " + summary, Detail: detail,
		})
		if c.wire.Flush() != nil {
			return // The pause goes on without its console.
		}
	}
}

func sameBlockers(a, b stats.Blockers) bool {
	sameClient := func(a, b stats.Blocker) bool { return a.Client.ID == b.Client.ID }
	return a.InOldProcess == b.InOldProcess && slices.EqualFunc(a.Clients, b.Clients, sameClient)
}
