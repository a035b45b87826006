package classify

import "testing"

func TestOnlyPlainTransactionControlIsRecognized(t *testing.T) {
	for text, want := range map[string]string{
		"BEGIN":              "BEGIN: BEGIN",
		"\n begin  work ; ;": "BEGIN: BEGIN",
		"start transaction read only, isolation level repeatable read": "START TRANSACTION: BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY",
		"BEGIN READ WRITE NOT DEFERRABLE":                              "BEGIN: BEGIN READ WRITE NOT DEFERRABLE",
		"end transaction":                                              "COMMIT: BEGIN",
		"abort":                                                        "ROLLBACK: BEGIN",
		"BEGIN; SELECT 1":                                              "",
		"BEGIN; READ ONLY":                                             "",
		"BEGIN READ ONLY,":                                             "",
		"BEGIN READ ONLY READ WRITE":                                   "",
		"BEGIN /* why */":                                              "",
		"COMMIT AND CHAIN":                                             "",
		"COMMIT READ ONLY":                                             "",
		"ROLLBACK TO a":                                                "",
		"ſtart transaction":                                            "",
		"":                                                             "",
	} {
		var got string
		if c := ReadControl([]byte(text)); c.Tag != "" {
			got = c.Tag + ": " + c.Modes.BeginSQL()
		}
		if got != want {
			t.Errorf("%q is %q, want %q", text, got, want)
		}
	}
}
