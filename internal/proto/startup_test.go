package proto

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"net"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pooler/internal/testlab/pgtest"
)

// openingPacket writes a zero byte for each | in body.
func openingPacket(major, minor uint32, body string) []byte {
	packet := binary.BigEndian.AppendUint32(nil, uint32(8+len(body)))
	packet = binary.BigEndian.AppendUint32(packet, major<<16|minor)
	return append(packet, strings.ReplaceAll(body, "|", "\x00")...)
}

func readOpening(packet []byte) (*Startup, error) {
	return NewHandshake(&scriptedPeer{input: packet}).ReadStartup()
}

func TestStartupListsOptionsBeforeOtherSettings(t *testing.T) {
	s, err := readOpening(openingPacket(3, 0,
		"z|1|user|ann|options| -c a=x\\ y\t-cb-c=d-e=f --g.h=\\\\ -c i= |replication|off|a||database|||"))
	if err != nil {
		t.Fatal(err)
	}
	want := []Setting{{"a", "x y"}, {"b_c", "d-e=f"}, {"g.h", `\`}, {"i", ""}, {"z", "1"}, {"a", ""}}
	if s.Kind != StartupLogin || s.User != "ann" || s.Database != "ann" || s.Replication != "" || !slices.Equal(s.Settings, want) {
		t.Errorf("got %+v", s)
	}
}

func TestStartupRecognisesReplication(t *testing.T) {
	for value, want := range map[string]string{"database": "database", "ON": "true", "y": "true", "1": "true", "F": "", "0": ""} {
		if s, err := readOpening(openingPacket(3, 0, "user|u|replication|"+value+"||")); err != nil || s.Replication != want {
			t.Errorf("%s: got %+v, %v", value, s, err)
		}
	}
}

func TestStartupNegotiatesNewerVersionsDown(t *testing.T) {
	for _, c := range []struct {
		asked       uint32
		extension   string
		minor       int
		negotiation string
	}{
		{0, "", 0, ""},
		{1, "", 0, ""},
		{2, "", 2, ""},
		{9999, "", 2, "v\x00\x00\x00\x0c\x00\x03\x00\x02\x00\x00\x00\x00"},
		{0, "_pq_.x|1|", 0, "v\x00\x00\x00\x13\x00\x03\x00\x00\x00\x00\x00\x01_pq_.x\x00"},
	} {
		s, err := readOpening(openingPacket(3, c.asked, "user|u|"+c.extension+"|"))
		if err != nil || s.Minor != c.minor || string(s.Negotiation()) != c.negotiation || len(s.Settings) != 0 {
			t.Errorf("3.%d: got %+v, %v", c.asked, s, err)
		}
	}
}

func TestStartupTakesCancelKeysOfBothLengths(t *testing.T) {
	for _, key := range []string{"abcd", strings.Repeat("k", 256)} {
		s, err := readOpening(openingPacket(1234, 5678, "|||\x07"+key))
		if err != nil || s.Kind != StartupCancel || s.CancelPID != 7 || string(s.CancelKey) != key {
			t.Errorf("got %+v, %v", s, err)
		}
	}
}

func TestEachEncryptionMayBeAskedForOnce(t *testing.T) {
	peer := &scriptedPeer{}
	h := NewHandshake(peer)
	for i, kind := range []StartupKind{StartupSSL, StartupGSS} {
		peer.input = openingPacket(1234, 5679+uint32(i), "")
		if s, err := h.ReadStartup(); err != nil || s.Kind != kind {
			t.Fatalf("got %+v, %v", s, err)
		}
		peer.input = openingPacket(1234, 5679+uint32(i), "")
		if _, err := h.ReadStartup(); err == nil {
			t.Errorf("kind %d was accepted twice", kind)
		}
	}
}

func TestStartupRefusesBadFraming(t *testing.T) {
	for _, packet := range [][]byte{
		[]byte("GET / HTTP/1.1\r\n"),
		{0, 0, 0, 7},
		openingPacket(3, 0, strings.Repeat("x", maxStartupBody)),
		openingPacket(1234, 5678, "1234"),
		openingPacket(1234, 5678, strings.Repeat("k", 4+257)),
		append(openingPacket(1234, 5679, ""), openingPacket(3, 0, "user|u||")...),
	} {
		_, err := readOpening(packet)
		if refusal, ok := errors.AsType[*Error](err); !ok || refusal.Code != ProtocolViolation || !refusal.IsFatal() {
			t.Errorf("%.30q: got %v", packet, err)
		}
	}
}

func TestStartupAnswersAsPostgreSQLDoes(t *testing.T) {
	server, err := pgtest.Start(pgtest.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Stop)
	packets := [][]byte{openingPacket(3, 0, ""), openingPacket(3, 0, "|"), openingPacket(3, 0, "user|||")}
	for _, tail := range []string{
		"", "ab", "a|", "a|b|", "|x", "|", "replication|o||", "options|-c||", "options|-c x||", "options|--x||",
		"options|x=1||", "options|--||", `options|-c application-name=a\ b\||`,
	} {
		packets = append(packets, openingPacket(3, 0, "user|postgres|"+tail))
	}
	if server.Major == 18 { // the newest version that a server speaks shows in these answers
		packets = append(packets, openingPacket(4, 0, "user|postgres||"))
		for minor := range uint32(4) {
			packets = append(packets, openingPacket(3, minor, "user|postgres||"), openingPacket(3, minor, "user|postgres|_pq_.b||_pq_.a|1||"))
		}
	}
	for _, packet := range packets {
		negotiation, want := askPostgreSQL(t, server, packet)
		s, err := readOpening(packet)
		if got, _ := errors.AsType[*Error](err); got != nil && want != nil {
			if got.Code != want.Code || got.Message != want.Message {
				t.Errorf("%q: got %s %v, want %s %v", packet, got.Code, got, want.Code, want)
			}
		} else if err != nil || want != nil || !bytes.Equal(s.Negotiation(), negotiation) {
			t.Errorf("%q: got %+v, %v; want %q, %v", packet, s, err, negotiation, want)
		}
	}
}

func askPostgreSQL(t *testing.T, server *pgtest.Server, packet []byte) (negotiation []byte, refusal *Error) {
	t.Helper()
	conn, err := net.Dial("tcp", net.JoinHostPort(server.Host, strconv.Itoa(server.Port)))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	if _, err := conn.Write(packet); err != nil {
		t.Fatal(err)
	}
	for h := NewHandshake(conn); ; {
		switch kind, body, err := h.Read(1000); {
		case err != nil:
			t.Fatalf("%q: %v", packet, err)
		case kind == 'v':
			negotiation = slices.Concat(h.header[:], body)
		case kind == 'E':
			return negotiation, DecodeError(body)
		case kind == 'Z':
			return negotiation, nil
		}
	}
}

func FuzzStartup(f *testing.F) {
	f.Add(openingPacket(3, 3, `user|u|options|-c a=b\ c --d=e|_pq_.x|y|replication|on|f|g||`))
	f.Add(openingPacket(1234, 5678, "12345678"))
	f.Add(openingPacket(1234, 5679, ""))
	f.Fuzz(func(t *testing.T, packet []byte) {
		s, err := readOpening(packet)
		if refusal, ok := errors.AsType[*Error](err); ok {
			if !refusal.IsFatal() || strings.Contains(refusal.Message, "\x00") {
				t.Fatalf("cannot be sent as a refusal: %+v", *refusal)
			}
			return
		}
		if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
			return
		}
		if err != nil || s.Kind == StartupLogin && (s.User == "" || s.Database == "") {
			t.Fatalf("got %+v, %v", s, err)
		}
		for _, setting := range s.Settings {
			if strings.Contains(setting.Name+setting.Value, "\x00") {
				t.Fatalf("a zero byte in %q", setting)
			}
		}
	})
}
