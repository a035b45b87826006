package proto

import (
	"fmt"

	"github.com/jackc/pgx/v5/pgproto3"
)

// SQLSTATEs, under the names that PostgreSQL's manual gives them.
const (
	ConnectionFailure        = "08006"
	ProtocolViolation        = "08P01"
	FeatureNotSupported      = "0A000"
	UntranslatableCharacter  = "22P05"
	InvalidParameterValue    = "22023"
	IdleInTransactionTimeout = "25P03"
	TransactionTimeout       = "25P04"
	InvalidStatementName     = "26000"
	InvalidAuthorization     = "28000"
	InvalidPassword          = "28P01"
	InvalidCatalogName       = "3D000"
	InsufficientPrivilege    = "42501"
	SyntaxError              = "42601"
	SerializationFailure     = "40001"
	InsufficientResources    = "53000"
	TooManyConnections       = "53300"
	ConfigurationLimit       = "53400"
	ProgramLimitExceeded     = "54000"
	NotInPrerequisiteState   = "55000"
	QueryCanceled            = "57014"
	AdminShutdown            = "57P01"
	CannotConnectNow         = "57P03"
	IdleSessionTimeout       = "57P05"
	ConfigFileError          = "F0000"
	InternalError            = "XX000"
)

// Error is an ErrorResponse: one of ours, or one that a server sent.
type Error struct {
	pgproto3.ErrorResponse
	// Timeout names the setting whose time has run out, if that is the cause. It is not sent.
	Timeout string
}

// Errorf makes an error that leaves the connection open.
func Errorf(code, format string, args ...any) *Error {
	message := fmt.Sprintf(format, args...)
	return &Error{ErrorResponse: pgproto3.ErrorResponse{Severity: "ERROR", SeverityUnlocalized: "ERROR", Code: code, Message: message}}
}

// Fatalf makes an error after which the connection closes.
func Fatalf(code, format string, args ...any) *Error {
	return Errorf(code, format, args...).AsFatal()
}

// TimedOut makes the fatal error for a timeout setting whose time has run out.
func TimedOut(setting, code, message string) *Error {
	err := Fatalf(code, "%s", message)
	err.Timeout = setting
	return err
}

// DecodeError reads the body of an ErrorResponse or NoticeResponse.
func DecodeError(body []byte) *Error {
	var response pgproto3.ErrorResponse
	if err := response.Decode(body); err != nil {
		return Fatalf(ProtocolViolation, "the server sent a malformed error: %v", err)
	}
	return &Error{ErrorResponse: response}
}

func (e *Error) Error() string { return e.Message }

// WithHint returns a copy that also says what to change.
func (e *Error) WithHint(format string, args ...any) *Error {
	hinted := *e
	hinted.Hint = fmt.Sprintf(format, args...)
	return &hinted
}

// AsFatal returns a copy that announces the end of the connection.
func (e *Error) AsFatal() *Error {
	fatal := *e
	fatal.Severity, fatal.SeverityUnlocalized = "FATAL", "FATAL"
	return &fatal
}

// IsFatal reports whether the sender closes the connection after this error.
func (e *Error) IsFatal() bool {
	return e.SeverityUnlocalized == "FATAL" || e.SeverityUnlocalized == "PANIC"
}

// Append adds the error to dst as a message.
func (e *Error) Append(dst []byte) []byte {
	return Append(dst, &e.ErrorResponse)
}

// AppendNotice adds a NoticeResponse to dst.
func AppendNotice(dst []byte, message string) []byte {
	return Append(dst, &pgproto3.NoticeResponse{Severity: "NOTICE", SeverityUnlocalized: "NOTICE", Code: "00000", Message: message})
}

// Append adds messages that the pooler made to dst. Encoding fails only past the protocol's
// size limits, which is a fault in the caller.
func Append(dst []byte, messages ...pgproto3.Message) []byte {
	for _, message := range messages {
		var err error
		dst, err = message.Encode(dst)
		if err != nil {
			panic(fmt.Errorf("encode %T: %w", message, err))
		}
	}
	return dst
}
