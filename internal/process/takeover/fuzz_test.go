package takeover

import (
	"net"
	"os"
	"testing"

	"pooler/internal/config"
	"pooler/internal/session"
	"pooler/internal/session/connstate"
)

func FuzzWhateverALinkDeliversCanBeRestored(f *testing.F) {
	recorded, err := os.ReadFile("testdata/version1.bin")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(recorded)
	options := &session.Options{Mode: config.TransactionMode, MaxPrepared: 1, Options: connstate.Options{Track: true}, Shared: session.NewShared()}
	f.Fuzz(func(t *testing.T, stream []byte) {
		near, far := connect(t)
		go func(conn *net.UnixConn) {
			_, _ = conn.Write(stream) // the reader may have given up
			_ = conn.CloseWrite()
		}(near.conn)
		var round Round
		for _, message := range []any{new(Hello), new(Offer), new(Ready), &round, new(Report)} {
			if _, err := far.Receive(message); err != nil {
				break
			}
		}
		for _, client := range round.Clients {
			var s session.Session
			s.Restore(options, client.Session)
			if !s.Movable() {
				t.Fatalf("%+v cannot move on", client.Session)
			}
		}
	})
}
