package backend

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"

	"pooler/internal/auth"
	"pooler/internal/proto"
)

const (
	maxLoginMessage = 64 << 10
	maxParameters   = 256
	maxCancelKey    = 256

	undefinedObject       = "42704"
	insufficientResources = "53000"
)

// startupPacket asks for protocol 3.0. Other poolers and servers that imitate PostgreSQL hang up on any other version,
// and 3.2 would only give a longer cancel key, which no client sees.
func startupPacket(target Target) ([]byte, error) {
	parameters := map[string]string{"user": target.User, "database": target.Database}
	if target.Replication != "" {
		parameters["replication"] = target.Replication
	}
	spellings := map[string]string{}
	for _, setting := range target.Settings {
		name := strings.ToLower(setting.Name)
		// In the packet these would be no settings: they would change who logs in, where or how.
		if slices.Contains([]string{"", "user", "database", "replication"}, name) || strings.HasPrefix(name, "_pq_.") {
			return nil, proto.Fatalf(undefinedObject, `unrecognized configuration parameter "%s"`, setting.Name)
		}
		// The map has no order, so the last value must replace those under other spellings.
		delete(parameters, spellings[name])
		spellings[name] = setting.Name
		parameters[setting.Name] = setting.Value
	}
	packet, err := (&pgproto3.StartupMessage{ProtocolVersion: pgproto3.ProtocolVersion30, Parameters: parameters}).Encode(nil)
	if err != nil {
		return nil, proto.Fatalf(proto.InvalidParameterValue, "%v", err)
	}
	return packet, nil
}

func (c *Conn) login(ctx context.Context, packet []byte, responder *auth.Responder) error {
	h := proto.NewExactHandshake(c.Net)
	h.QueueBytes(packet)
	for asked := false; ; {
		if err := h.Flush(); err != nil {
			return err
		}
		kind, body, err := h.Read(maxLoginMessage)
		if err != nil {
			return readFailure(kind, err)
		}
		traceOf(ctx).Answered()
		switch accepted := responder.Accepted(); {
		case kind == 'E':
			refusal := proto.DecodeError(body)
			if !asked && refusal.Code == proto.InvalidAuthorization {
				return tlsModeError{refusal}
			}
			return refusal
		case kind == 'R':
			asked = true // A refusal is now of us or our password, whatever its code.
			response, err := responder.Respond(ctx, body)
			if err != nil {
				return err
			}
			if response != nil {
				h.Queue(response)
			}
		case kind == 'N': // A notice is for no client in particular.
		case kind == 'v' && !accepted: // No version is older than the one that we have asked for.
		case kind == 'S' && accepted && c.setParameter(body):
		case kind == 'K' && accepted && c.setCancelKey(body):
		case kind == 'Z' && accepted && string(body) == "I":
			return nil
		default:
			return proto.Fatalf(proto.ProtocolViolation, "the server sent a malformed or untimely message of type %q during login", kind)
		}
	}
}

// readFailure explains bytes that are no message.
func readFailure(kind byte, err error) error {
	if isAlert(err) { // In TLS 1.3 the server judges our certificate after our handshake has returned.
		return handshakeFailure(err)
	}
	if _, badLength := errors.AsType[*proto.Error](err); !badLength {
		return err
	}
	if kind == 'E' { // A postmaster that cannot fork says so in protocol 2, which has no lengths.
		return cannotFork()
	}
	return notPostgreSQL()
}

func cannotFork() error {
	return proto.Fatalf(insufficientResources, "the server could not start a process for the connection")
}

func notPostgreSQL() error {
	return proto.Fatalf(proto.ProtocolViolation, "the server does not speak PostgreSQL's protocol").
		WithHint("Check the database's host and port.")
}

func (c *Conn) setParameter(body []byte) bool {
	var status pgproto3.ParameterStatus
	if status.Decode(body) != nil {
		return false
	}
	c.Parameters = slices.DeleteFunc(c.Parameters, func(p proto.Setting) bool { return p.Name == status.Name })
	c.Parameters = append(c.Parameters, proto.Setting{Name: status.Name, Value: status.Value})
	return len(c.Parameters) <= maxParameters
}

func (c *Conn) setCancelKey(body []byte) bool {
	var data pgproto3.BackendKeyData
	if data.Decode(body) != nil {
		return false
	}
	c.PID, c.cancelKey = data.ProcessID, data.SecretKey
	return len(c.cancelKey) <= maxCancelKey
}
