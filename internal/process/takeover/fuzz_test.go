package takeover

import (
	"net"
	"os"
	"sync/atomic"
	"testing"

	"pooler/internal/config"
	"pooler/internal/session"
	"pooler/internal/session/connstate"
)

func FuzzWhateverALinkDeliversCanBeRestored(f *testing.F) {
	for _, file := range []string{"testdata/version1.bin", "testdata/version2.bin"} {
		recorded, err := os.ReadFile(file)
		if err != nil {
			f.Fatal(err)
		}
		f.Add(recorded, file == "testdata/version1.bin")
	}
	options := &session.Options{Mode: config.TransactionMode, MaxPrepared: 1, Options: connstate.Options{Track: true}, Shared: session.NewShared()}
	f.Fuzz(func(t *testing.T, stream []byte, fromHello bool) {
		near, far := connect(t)
		go func(conn *net.UnixConn) {
			_, _ = conn.Write(stream) // the reader may have given up
			_ = conn.CloseWrite()
		}(near.conn)
		var round Round
		messages := []any{new(Offer), &round}
		if fromHello {
			messages = []any{new(Hello), new(Offer), new(Ready), &round, new(Report)}
		}
		for _, message := range messages {
			if _, err := far.Receive(message); err != nil {
				break
			}
		}
		if round.Staying != nil {
			var last atomic.Uint64
			older := Older{nextID: func() uint64 { return last.Add(1) }}
			older.replace(round.Staying.Clients)
			if len(older.Rows()) > len(round.Staying.Clients) {
				t.Fatalf("%+v gives the rows %+v", round.Staying, older.Rows())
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
