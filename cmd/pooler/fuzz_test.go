package main

import "testing"

func FuzzAnAcceptedAppHasANameAndFiguresInRange(f *testing.F) {
	f.Add("web=12x5")
	f.Fuzz(func(t *testing.T, spec string) {
		if app, ok := parseApp(spec); ok && (app.Name == "" || min(app.Replicas, app.Pool) < 1 || max(app.Replicas, app.Pool) > maxNumber) {
			t.Fatalf("%+v", app)
		}
	})
}
