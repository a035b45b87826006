package admin

import (
	"context"
	"errors"

	"pooler/internal/proto"
)

// refuse makes an error with the SQLSTATE that PgBouncer's console gives nearly all of its own.
func refuse(format string, args ...any) *proto.Error {
	return proto.Errorf(proto.ProtocolViolation, format, args...)
}

// withCode gives an error a SQLSTATE and a prefix, unless it has a SQLSTATE already.
func withCode(code, prefix string, err error) error {
	if _, coded := errors.AsType[*proto.Error](err); coded || err == nil {
		return err
	}
	return proto.Errorf(code, "%s%v", prefix, err)
}

// commandError turns an error from the pooler into the one that the client is sent.
func commandError(ctx context.Context, err error) error {
	if ctx.Err() != nil && errors.Is(err, ctx.Err()) {
		return context.Cause(ctx)
	}
	return withCode(proto.ProtocolViolation, "", err)
}

// sanitizeError copies an error as one that leaves the console open, with text that is safe to send.
func sanitizeError(err *proto.Error) *proto.Error {
	clean := proto.Errorf(err.Code, "%s", validText(err.Message))
	clean.Detail, clean.Hint = validText(err.Detail), validText(err.Hint)
	return clean
}
