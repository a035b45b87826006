package hba

import "testing"

func TestAMapDecidesWhoMayBeWhom(t *testing.T) {
	rules := files{
		"hba": "local all all peer map=staff\nlocal all all peer",
		"ident": `
staff  ann                    app
staff  "Bob B"                "all"
staff  root                   all
staff  /^(.*)@example\.org$   \1
staff  /^(ci|cibot)           run_\1
staff  /^(x)?y$               opt\1
staff  /^ops                  /_ro$
other  eve                    app
include more`,
		"more": "staff cy app",
	}.mustLoad(t).All()
	for pair, want := range map[[2]string]bool{
		{"ann", "app"}: true, {"ann", "ann"}: false, {"eve", "app"}: false, {"cy", "app"}: true,
		{"Bob B", "all"}: true, {"Bob B", "app"}: false, {"root", "app"}: true,
		{"dee@example.org", "dee"}: true, {"dee@example.org", "app"}: false, {"dee@example.org.test", "dee"}: false,
		{"all@example.org", "app"}: false, {"/.@example.org", "app"}: false,
		{"cibot", "run_cibot"}: true, {"cibot", "run_ci"}: false, {"xy", "optx"}: true, {"y", "opt"}: false,
		{"ops1", "shop_ro"}: true, {"ops1", "shop"}: false,
	} {
		if got := rules[0].Admits(pair[0], pair[1]); got != want {
			t.Errorf("%q: got %v", pair, got)
		}
	}
	if plain := rules[1]; !plain.Admits("ann", "ann") || plain.Admits("ann", "app") || plain.Admits("", "") {
		t.Error("without a map, exactly the same name must be admitted")
	}
}

func TestAMapThatCannotBeHonouredWarnsAndAdmitsNobodyExtra(t *testing.T) {
	for ident, warning := range map[string]string{"other ann ann": `no map "staff"`, "staff ann +admins": "ident:1: "} {
		rules := files{"hba": "local all all peer map=staff", "ident": ident}.mustLoad(t)
		wantWarning(t, rules, warning)
		if rules.All()[0].Admits("ann", "ann") {
			t.Errorf("%q admits ann", ident)
		}
	}
}

func TestAMalformedMapRefusesTheFile(t *testing.T) {
	for line, cause := range map[string]string{
		"staff ann":       "before its database user",
		"staff Ann B app": "more than three",
		"staff ann a,b":   "one value",
		"staff /( app":    "regular expression",
		`staff /^a \1`:    "no parentheses",
	} {
		files{"hba": "", "ident": "\n" + line}.wantRefusal(t, "ident:2: ", cause)
	}
}
