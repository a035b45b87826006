package hba

import "testing"

func TestAnAddressMayBeAsShortAsPostgreSQLTakesIt(t *testing.T) {
	for address, want := range map[string]logins{
		"0/0":              {"d|u|10.1.2.3": MD5, "d|u|::1": ""},
		"0 0":              {"d|u|10.1.2.3": MD5},
		"127.1/32":         {"d|u|127.0.0.1": MD5, "d|u|127.1.0.0": ""},
		"10.1.515/32":      {"d|u|10.1.2.3": MD5},
		"012.0.0.0/8":      {"d|u|10.1.2.3": MD5, "d|u|12.1.2.3": ""},
		"0xa.0 0xff000000": {"d|u|10.1.2.3": MD5, "d|u|11.1.2.3": ""},
		"10/8":             {"d|u|10.1.2.3": "", "d|u|0.0.0.10": MD5},
	} {
		want.check(t, files{"hba": "host all all " + address + " md5"}.mustLoad(t))
	}
	for _, address := range []string{"1.2.3.4.5/32", "256.1/32", "08.0.0.0/8", "1_0.0/8", "1./8", "4294967296/0"} {
		files{"hba": "host all all " + address + " md5"}.wantRefusal(t, "not an IP address")
	}
}

func TestClientcertTakesTheValuesOfOlderReleases(t *testing.T) {
	for ending, want := range map[string]ClientCert{
		"md5 clientcert=1":          ClientCertVerifyCA,
		"md5 clientcert=0":          ClientCertNone,
		"md5 clientcert=no-verify":  ClientCertNone,
		"cert clientcert=1":         ClientCertVerifyFull,
		"cert clientcert=verify-ca": ClientCertVerifyFull,
	} {
		rule := files{"hba": "hostssl all all all " + ending}.mustLoad(t).All()[0]
		if rule.ClientCert != want {
			t.Errorf("%s: got %v, want %v", ending, rule.ClientCert, want)
		}
	}
}
