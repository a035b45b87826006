package registry

import (
	"testing"
	"time"

	"pooler/internal/sql/settings"
)

func TestAGreetingOutlastsItsLifetimeOnlyAsALastResort(t *testing.T) {
	startup := settings.Of(map[string]string{"timezone": "UTC"})
	reported := settings.Of(map[string]string{"TimeZone": "UTC", "in_hot_standby": "on"})
	for name, age := range map[string]func(*Greetings){
		"by time": func(g *Greetings) {
			g.byStartup[startup] = greeting{reported, g.byStartup[startup].learnedAt - 2*time.Second}
		},
		"by Expire": (*Greetings).Expire,
	} {
		g := new(Greetings)
		g.Learn(startup, reported)
		if got, ok := g.Current(startup); !ok || got != reported || g.WorthWaiting(startup) {
			t.Fatalf("%s: a new greeting is not current", name)
		}
		age(g)
		if _, ok := g.Current(startup); ok || !g.WorthWaiting(startup) {
			t.Errorf("%s: an old greeting is current", name)
		}
		g.WaitedInVain()
		if g.WorthWaiting(startup) {
			t.Errorf("%s: the next login waits in vain too", name)
		}
		g.LearnPromotion()
		if got, ok := g.Last(startup); !ok || got != reported.With("in_hot_standby", "off") {
			t.Errorf("%s: the last greeting is %v", name, got.Map())
		}
	}
}
