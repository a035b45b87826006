package hba

import (
	"maps"
	"testing"
)

func TestTheFirstLineThatAppliesWins(t *testing.T) {
	for name, c := range map[string]struct {
		text string
		want logins
	}{
		"order": {"local shop eve reject\nlocal all all peer\nlocal all all trust", logins{"shop|eve": Reject, "shop|ann": PeerMethod, "shop|ann|::1": ""}},
		"types": {
			"hostssl a all all cert\nhostnossl b all all plain\nhost c all all password\nhostnogssenc d all all md5\nlocal e all ident",
			logins{
				"a|u|::1|tls": Cert, "a|u|::1": "", "b|u|::1": Plain, "b|u|::1|tls": "", "c|u|::1|tls": Plain,
				"c|u|::1": Plain, "c|u": "", "d|u|::1": MD5, "e|u": PeerMethod,
			},
		},
		"lists": {"local a,b, c ,d , e ann,bob md5", logins{"a|ann": MD5, "c|bob": MD5, "e|bob": MD5, "f|ann": "", "a|Ann": ""}},
		"quotes": {
			`local "all","x ""y"", #z",a"b c"d "+g","@f" trust # "`,
			logins{"all|+g": Trust, `x "y", #z|@f`: Trust, "ab cd|+g": Trust, "other|+g": "", "all|g": ""},
		},
		"continuation": {"local a,\\\n b \"long\\\nname\" \\\n md5\\", logins{"b|longname": MD5}},
		"sameuser":     {"local sameuser all trust", logins{"ann|ann": Trust, "ann|bob": "", "sameuser|bob": ""}},
		"replication": {
			"local replication ann trust\nlocal all,\"replication\" all md5",
			logins{"x|ann||physical": Trust, "replication|ann": MD5, "replication|bob||physical": ""},
		},
		"patterns": {
			`local "/^shop\d{1,2}$" /_ro$,/^a.b$ md5`,
			logins{"shop12|x_ro": MD5, "shop123|x_ro": "", "shop1|x_ro\n": "", "shop1|a\nb": MD5},
		},
		"networks": {
			"host all all 10.16.0.0/12 md5\nhost all all 192.0.0.7 255.255.0.255 trust\nhost all all fe80::%eth0/10 plain\nhost all all ::/0 reject",
			logins{
				"d|u|10.31.255.255": MD5, "d|u|10.32.0.0": "", "d|u|::ffff:10.16.0.1": MD5, "d|u|::ffff:10.32.0.1": "",
				"d|u|192.0.2.7": Trust, "d|u|192.0.2.8": "", "d|u|fe80::1%lo": Plain, "d|u|2001:db8::1": Reject,
			},
		},
		"mapped networks": {
			"host all all ::ffff:10.0.0.0/104 reject\nhost all all 0.0.0.0/0 md5\nhost all all 2001:db8:: ffff:ffff:: trust",
			logins{"d|u|10.1.1.1": Reject, "d|u|::ffff:10.1.1.1": Reject, "d|u|11.1.1.1": MD5, "d|u|::1": "", "d|u|2001:db8::9": Trust},
		},
		"own addresses": {
			"host a all samehost trust\nhost b all samenet trust\nhost c all localhost trust",
			logins{
				"a|u|127.0.0.1": Trust, "a|u|127.9.9.9": "", "b|u|127.9.9.9": Trust, "b|u|240.1.2.3": "",
				"c|u|127.0.0.1": Trust, "c|u|::1": Trust, "c|u|10.0.0.1": "",
			},
		},
	} {
		t.Run(name, func(t *testing.T) {
			rules := files{"hba": c.text}.mustLoad(t)
			c.want.check(t, rules)
			if warnings := rules.Warnings(); len(warnings) > 0 {
				t.Errorf("unexpected warnings: %q", warnings)
			}
		})
	}
}

func TestALineThatCannotBeHonouredWarnsAndFailsClosed(t *testing.T) {
	for line, want := range map[string]logins{
		"host shop +banned all reject":      {"shop|ann|::1": Reject, "blog|ann|::1": MD5, "shop|ann": ""},
		"host all bob,+staff all trust":     {"d|bob|::1": Trust, "d|staff|::1": Trust, "d|ann|::1": MD5},
		"host all +staff all md5":           {"d|ann|::1": MD5},
		"hostssl all +staff all cert":       {"d|ann|::1|tls": Reject, "d|ann|::1": MD5},
		"host samerole ann all password":    {"ann|ann|::1": Plain, "d|ann|::1": Reject, "d|bob|::1": MD5, "d|ann|::1|physical": ""},
		"host shop all .example.org reject": {"shop|ann|::1": Reject, "blog|ann|::1": MD5},
		"host all all db.example.org trust": {"d|ann|::1": MD5, "d|ann|10.0.0.1": Reject},
		"host all ann all gss krb_realm=X":  {"d|ann|::1": Reject, "d|bob|::1": MD5},
		"host all ann all peer":             {"d|ann|::1": Reject},
		"hostgssenc all all all trust":      {"d|ann|::1": MD5, "d|ann|::1|tls": MD5},

		"hostssl all +staff all trust clientcert=verify-ca": {"d|ann|::1|tls": Reject},
		"hostssl all +staff all md5 clientcert=verify-ca":   {"d|ann|::1|tls": Reject},
	} {
		t.Run(line, func(t *testing.T) {
			rules := files{"hba": "\n" + line + "\nhost all all ::1/128 md5"}.mustLoad(t)
			want.check(t, rules)
			wantWarning(t, rules, "hba:2: ")
		})
	}
}

func TestALikelyMistakeLoadsWithAWarning(t *testing.T) {
	for text, c := range map[string]struct {
		warning string
		want    logins
	}{
		"host all all 10.1.2.3/8 md5":                       {"all of 10.0.0.0/8", logins{"d|u|10.9.9.9": MD5}},
		"# C:\\\nlocal all all trust\nlocal all all reject": {"line 2 is part of it", logins{"d|u": Reject}},
		"local all all md5 map=staff":                       {"no effect", logins{"d|u": MD5}},
		"# nothing":                                         {"no rules", logins{"d|u": ""}},
	} {
		rules := files{"hba": text}.mustLoad(t)
		c.want.check(t, rules)
		wantWarning(t, rules, c.warning)
	}
}

func TestAMalformedLineRefusesTheFile(t *testing.T) {
	for line, cause := range map[string]string{
		"hots all all all md5":                            `type "hots"`,
		"host,local all all all md5":                      "one value",
		"local all":                                       "before its user",
		"host all all all":                                "before its method",
		"local all all md6":                               `method "md6"`,
		"host all all 10.0.0.1 md5":                       "10.0.0.1/32",
		"host all all 10.0.0.0/33 md5":                    "0 to 32",
		"host all all 10.0.0.0/ md5":                      "0 to 32",
		"host all all 10.0.0.256 md5":                     "not an IP address",
		"host all all ::1 255.0.0.0 md5":                  "not a mask",
		`local "all all md5`:                              "not closed",
		"local all eve\u00a0 reject":                      "U+00A0",
		"local all “eve” reject":                          "U+201C",
		"local all a\x00 md5":                             "zero byte",
		"local /( all md5":                                "regular expression",
		`local /\bx all md5`:                              `\b is not supported`,
		"local all @gone md5":                             "no such file",
		"include my rules":                                "one name",
		"local all all peer mpa=x":                        `"mpa=..."`,
		"local all all md5 ldaptls=1":                     "needs the method ldap",
		"host all all all md5 clientcert=verify-ca":       "hostssl",
		"hostssl all all all md5 clientcert=2":            "verify-full",
		"hostssl all all all cert clientcert=0":           "needs a certificate",
		"hostssl all all all cert clientname=dn":          "CN or DN",
		"local all all ldap ldapbindpasswd=hush hush":     "number 2",
		"local all all ldap ldapbindpasswd=hush,hush=1":   "number 2",
		"local all all ldap ldapbindpasswd=hush @hush":    "number 2",
		"local all all ldap ldapbindpassword=hush":        "ldapbindpassword",
		"ldapbindpasswd=hush":                             "connection type",
		"host all all ldapbindpasswd=hush ldapserver=one": "not an IP address",
	} {
		files{"hba": "local all \\\r\n all md5\r\n" + line}.wantRefusal(t, "hba:3: ", cause)
	}
}

func TestARuleCarriesItsPlaceAndOptions(t *testing.T) {
	const options = `ldapserver="a b" "ldapport"=1 ,ldapprefix= ldapbindpasswd="x""#,y"`
	want := map[string]string{"ldapserver": "a b", "ldapport": "1", "ldapprefix": "", "ldapbindpasswd": `x"#,y`}
	all := files{"hba": `
hostssl all all all cert clientname=DN
hostssl all all all md5 clientcert=verify-ca
hostssl all all all md5 clientcert=verify-full clientname=CN
host all all all ldap ` + options}.mustLoad(t).All()
	for i, cert := range []ClientCert{ClientCertVerifyFull, ClientCertVerifyCA, ClientCertVerifyFull, ClientCertNone} {
		if rule := all[i]; rule.Line != i+2 || rule.ClientCert != cert || rule.UsesDN != (i == 0) {
			t.Errorf("rule %d is %+v", i, rule)
		}
	}
	if parsed, err := ParseOptions(options); err != nil || !maps.Equal(parsed, want) || !maps.Equal(all[3].Options, want) {
		t.Errorf("got %q, %v and %q, want %q", parsed, err, all[3].Options, want)
	}
}

func TestNoPartOfTheLDAPOptionsIsIgnored(t *testing.T) {
	for _, text := range []string{"ldapbindpasswd=a#b ldaptls=1", "ldapserver=a clientcert=verify-full", "ldapserver=a b"} {
		if options, err := ParseOptions(text); err == nil {
			t.Errorf("%s: accepted as %q", text, options)
		}
	}
}

func TestARuleSaysWhetherItReachesOtherMachines(t *testing.T) {
	for address, want := range map[string]bool{
		"127.0.0.1/32": false, "127.0.0.0 255.0.0.0": false, "::1/128": false, "localhost": false, "samehost": false,
		"all": true, "samenet": true, "10.0.0.1/32": true, "127.0.0.1/0": true, "::1/64": true, "127.0.0.1 127.0.0.255": true,
	} {
		if got := (files{"hba": "host all all " + address + " trust"}).mustLoad(t).All()[0].Remote; got != want {
			t.Errorf("%s: got %v", address, got)
		}
	}
}
