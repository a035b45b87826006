package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/proto"
)

// showHelp answers with a notice and no rows, as PgBouncer does.
func showHelp(_ context.Context, c *Console, _ arguments) error {
	var detail strings.Builder
	for _, command := range c.commands() {
		if command.help != "" {
			fmt.Fprintf(&detail, "\n\t%-26s %s", command.usage(), command.help)
		}
	}
	c.wire.Queue(&pgproto3.NoticeResponse{
		Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000",
		Message: "Console usage", Detail: detail.String(),
	})
	return nil
}

func immediate(do func(Pooler, string) error) action {
	return action{do: func(_ context.Context, c *Console, a arguments) error { return do(c.pooler, a.target) }}
}

func blocking(do func(Pooler, context.Context, string) error) action {
	return action{do: func(ctx context.Context, c *Console, a arguments) error { return do(c.pooler, ctx, a.target) }}
}

// waitClose changes nothing, so unlike the other waits it ends when the client leaves.
func waitClose(ctx context.Context, c *Console, a arguments) error {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(c.lifetime, stop)()
	return c.pooler.WaitClose(ctx, a.target)
}

func killClient(ctx context.Context, c *Console, a arguments) error {
	return c.pooler.KillClient(ctx, a.id)
}

func cancelClient(_ context.Context, c *Console, a arguments) error {
	return c.pooler.CancelClient(a.id)
}

func suspend(ctx context.Context, c *Console, _ arguments) error {
	return c.pooler.Suspend(ctx, c.lifetime)
}

func set(_ context.Context, c *Console, a arguments) error {
	warning, err := c.pooler.Set(a.target, a.value)
	if warning != "" {
		c.wire.QueueBytes(proto.AppendNotice(nil, warning))
	}
	return withCode(proto.ProtocolViolation, "SET failed: ", err)
}

func setTag(a arguments) string { return "SET " + a.target + "=" + a.value }

// reload starts its error with PgBouncer's text, which scripts look for.
func reload(_ context.Context, c *Console, _ arguments) error {
	return withCode(proto.ConfigFileError, "RELOAD failed, see logs for additional details: ", c.pooler.Reload())
}

func shutdown(mode ShutdownMode) action {
	return action{do: func(_ context.Context, c *Console, _ arguments) error {
		c.pooler.Shutdown(mode)
		return nil
	}}
}

// shutdownNow never answers: scripts take the end of the connection as the sign that the pooler is gone.
func shutdownNow(ctx context.Context, c *Console, _ arguments) error {
	c.pooler.Shutdown(ShutdownImmediate)
	<-ctx.Done()
	return ctx.Err()
}
