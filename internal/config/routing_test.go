package config

import (
	"testing"
	"time"
)

func TestRoutingNeedsAPrimaryAndTracking(t *testing.T) {
	_, err := Load(Source{File: fileWith(t, "[databases.shop]\nread_routing = \"auto\"\n")})
	failsWith(t, err, "needs target_session_attrs = primary")
	const ini = "[databases]\nshop = host=a,b target_session_attrs=primary read_routing=declared replica_wait=0.02\n[pgbouncer]\n"
	_, err = Load(iniWith(t, ini))
	failsWith(t, err, "needs track_session_state")
	c := mustLoad(t, iniWith(t, ini+"track_session_state = 1\n"))
	warnsOf(t, c, "clients in session mode stay on the primary")
	equal(t, c.Databases["shop"].Reads, Reads{Routing: RoutingDeclared, MaxLag: 5 * time.Second, Wait: 20 * time.Millisecond})
}

func TestAClientsMisspeltChoiceGivesTheSafest(t *testing.T) {
	of := Reads{Routing: RoutingAuto, Consistency: EventualReads}
	got, err := of.ChosenBy("", "Session")
	equal(t, got.Consistency == SessionReads && got.Routing == RoutingAuto && err == nil, true)
	got, err = of.ChosenBy("", "strog")
	failsWith(t, err, "pooler.read_consistency")
	equal(t, got.Consistency, StrongReads)
	got, _ = of.ChosenBy("of", "")
	equal(t, got.Routing, RoutingOff)
}

var noRouting = Reads{MaxLag: 5 * time.Second, Wait: 5 * time.Millisecond}
