package proto

import (
	"cmp"
	"encoding/binary"
	"io"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgproto3"
)

// StartupKind says what a connection's opening packet asks for.
type StartupKind int

// The kinds of opening packet. After StartupSSL or StartupGSS is answered, another packet follows.
const (
	StartupLogin StartupKind = iota
	StartupSSL
	StartupGSS
	StartupCancel
)

const (
	startupCancelCode = 1234<<16 | 5678
	startupSSLCode    = 1234<<16 | 5679
	startupGSSCode    = 1234<<16 | 5680

	maxStartupBody = 10000 // maxStartupBody is PostgreSQL's limit.
)

// Setting is a run-time parameter and its value.
type Setting struct{ Name, Value string }

// Startup is a connection's opening packet.
type Startup struct {
	Kind StartupKind

	Minor       int // Minor is the protocol's minor version to speak: 0 or 2.
	User        string
	Database    string    // Database defaults to User.
	Replication string    // Replication is "true", "database", or empty for an ordinary connection.
	Settings    []Setting // Settings is in the order in which PostgreSQL applies them, so the last one wins.
	FromOptions int       // FromOptions counts the leading Settings that came from "options".

	CancelPID uint32
	CancelKey []byte

	version    uint32   // version is the one that the client requested.
	extensions []string // extensions lists the requested _pq_. options, of which we support none.
}

// ReadStartup reads an opening packet. Each kind of encryption may be asked for once.
func (h *Handshake) ReadStartup() (*Startup, error) {
	if _, err := io.ReadFull(h.in, h.header[:4]); err != nil {
		return nil, err
	}
	size := int64(binary.BigEndian.Uint32(h.header[:])) - 4
	if size < 4 || size > maxStartupBody {
		return nil, Fatalf(ProtocolViolation, "invalid length of startup packet")
	}
	body, err := h.readBody(int(size))
	if err != nil {
		return nil, err
	}
	code := binary.BigEndian.Uint32(body)
	switch {
	case code == startupCancelCode:
		var request pgproto3.CancelRequest
		if request.Decode(body) != nil || len(request.SecretKey) < 4 {
			return nil, Fatalf(ProtocolViolation, "invalid length of cancel request packet")
		}
		return &Startup{Kind: StartupCancel, CancelPID: request.ProcessID, CancelKey: request.SecretKey}, nil
	case code == startupSSLCode && !h.askedSSL:
		h.askedSSL = true
		return h.encryptionRequest(StartupSSL, "SSL")
	case code == startupGSSCode && !h.askedGSS:
		h.askedGSS = true
		return h.encryptionRequest(StartupGSS, "GSSAPI encryption")
	case code>>16 != 3:
		return nil, Fatalf(FeatureNotSupported,
			"unsupported frontend protocol %d.%d: server supports 3.0 to 3.2", code>>16, code&0xffff)
	}
	return parseStartupLogin(code, string(body[4:]))
}

// encryptionRequest refuses bytes sent ahead of our answer: they could pass for encrypted ones.
func (h *Handshake) encryptionRequest(kind StartupKind, name string) (*Startup, error) {
	if len(h.Buffered()) > 0 {
		return nil, Fatalf(ProtocolViolation, "received unencrypted data after %s request", name)
	}
	return &Startup{Kind: kind}, nil
}

// parseStartupLogin does not use pgproto3, which loses the order and refuses other minor versions.
func parseStartupLogin(version uint32, rest string) (*Startup, error) {
	s := &Startup{version: version}
	if version >= pgproto3.ProtocolVersion32 {
		s.Minor = 2
	}
	var options string
	var settings []Setting
	for rest != "\x00" {
		var name, value string
		var terminated bool
		name, rest, _ = strings.Cut(rest, "\x00")
		value, rest, terminated = strings.Cut(rest, "\x00")
		switch {
		case name == "" || !terminated:
			return nil, Fatalf(ProtocolViolation, "invalid startup packet layout: expected terminator as last byte")
		case name == "user":
			s.User = value
		case name == "database":
			s.Database = value
		case name == "options":
			options = value
		case name == "replication":
			var err error
			s.Replication, err = parseReplication(value)
			if err != nil {
				return nil, err
			}
		case strings.HasPrefix(name, "_pq_."):
			s.extensions = append(s.extensions, name)
		default:
			settings = append(settings, Setting{name, value})
		}
	}
	if s.User == "" {
		return nil, Fatalf(InvalidAuthorization, "no PostgreSQL user name specified in startup packet")
	}
	s.Database = cmp.Or(s.Database, s.User)
	switches, err := parseStartupOptions(options)
	if err != nil {
		return nil, err
	}
	s.FromOptions = len(switches)
	s.Settings = slices.Concat(switches, settings)
	return s, nil
}

// parseReplication takes "database" or a Boolean, which PostgreSQL lets any unique prefix name.
func parseReplication(value string) (string, error) {
	word := strings.ToLower(value)
	abbreviates := func(full string) bool { return word != "" && strings.HasPrefix(full, word) }
	switch {
	case value == "database":
		return value, nil
	case abbreviates("true"), abbreviates("yes"), word == "on", word == "1":
		return "true", nil
	case abbreviates("false"), abbreviates("no"), word == "of", word == "off", word == "0":
		return "", nil
	}
	return "", Fatalf(InvalidParameterValue, `invalid value for parameter "replication": "%s"`, value).
		WithHint(`Valid values are: "false", 0, "true", 1, "database".`)
}

// parseStartupOptions reads the server switches that set a parameter, and refuses the others.
func parseStartupOptions(options string) ([]Setting, error) {
	var settings []Setting
	for words := splitStartupOptions(options); len(words) > 0; words = words[1:] {
		var flag, assignment string
		switch word := words[0]; {
		case word == "--" && len(words) == 1:
			return settings, nil
		case word == "-c" && len(words) > 1:
			words = words[1:]
			flag, assignment = "-c ", words[0]
		case len(word) > 2 && word[:2] == "-c":
			flag, assignment = "-c ", word[2:]
		case len(word) > 2 && word[:2] == "--":
			flag, assignment = "--", word[2:]
		default:
			return nil, Fatalf(SyntaxError, "invalid command-line argument for server process: %s", word).
				WithHint("Write options as -c name=value, with a backslash before each space in a value.")
		}
		name, value, assigns := strings.Cut(assignment, "=")
		if !assigns {
			return nil, Fatalf(SyntaxError, "%s%s requires a value", flag, assignment)
		}
		settings = append(settings, Setting{strings.ReplaceAll(name, "-", "_"), value})
	}
	return settings, nil
}

// splitStartupOptions splits at white space. A backslash makes the next byte an ordinary one.
func splitStartupOptions(options string) []string {
	const space = " \t\n\v\f\r"
	var words []string
	for {
		options = strings.TrimLeft(options, space)
		if options == "" {
			return words
		}
		var word []byte
		for escaped := false; options != ""; options = options[1:] {
			if !escaped && strings.IndexByte(space, options[0]) >= 0 {
				break
			}
			escaped = !escaped && options[0] == '\\'
			if !escaped {
				word = append(word, options[0])
			}
		}
		words = append(words, string(word))
	}
}

// Negotiation returns the NegotiateProtocolVersion message that must precede authentication,
// or nil if the client asked for nothing that we lack.
func (s *Startup) Negotiation() []byte {
	if s.version <= pgproto3.ProtocolVersion32 && len(s.extensions) == 0 {
		return nil
	}
	// Whatever the field's name says, PostgreSQL sends and libpq expects the whole version.
	return Append(nil, &pgproto3.NegotiateProtocolVersion{
		NewestMinorProtocol: min(s.version, pgproto3.ProtocolVersion32),
		UnrecognizedOptions: s.extensions,
	})
}
