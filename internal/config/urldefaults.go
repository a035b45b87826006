package config

import (
	"cmp"
	"errors"
	"os/user"
	"path/filepath"
	"strings"

	"github.com/jackc/pgpassfile"
	"github.com/jackc/pgservicefile"
)

// complete fills in what the URL leaves to a service, a password file or the system. It reads no file that the URL does
// not ask for, since a password from one would change how clients log in.
func (p urlParameters) complete(environ []string) error {
	if err := p.addService(environ); err != nil {
		return err
	}
	p["application_name"] = cmp.Or(p["application_name"], p["fallback_application_name"])
	p["user"] = cmp.Or(p["user"], variable(environ, "PGUSER"))
	if p["user"] == "" {
		own, err := user.Current()
		if err != nil {
			return errors.New("it names no user: write " + urlShape)
		}
		p["user"] = own.Username
	}
	if err := p.addPassword(); err != nil {
		return err
	}
	if p["hostaddr"] == "" {
		return nil
	}
	if p["host"] != "" && (p["sslmode"] == "verify-full" || p["sslrootcert"] == SystemRoots) {
		return errors.New("its hostaddr cannot be used with verify-full, which checks the name that is dialled: leave it out")
	}
	p["host"] = p["hostaddr"]
	return nil
}

func (p urlParameters) addService(environ []string) error {
	if p["service"] == "" {
		return nil
	}
	own := cmp.Or(variable(environ, "PGSERVICEFILE"), filepath.Join(variable(environ, "HOME"), ".pg_service.conf"))
	files := []string{own}
	if dir := variable(environ, "PGSYSCONFDIR"); dir != "" {
		files = append(files, filepath.Join(dir, "pg_service.conf"))
	}
	for _, file := range files {
		services, err := pgservicefile.ReadServicefile(file)
		if err != nil {
			continue
		}
		service, err := services.GetService(p["service"])
		if err != nil {
			continue
		}
		for name, value := range service.Settings {
			p[name] = cmp.Or(p[name], value)
		}
		return nil
	}
	return errors.New("its service cannot be read from " + strings.Join(files, " or "))
}

func (p urlParameters) addPassword() error {
	if p["password"] != "" || p["passfile"] == "" {
		return nil
	}
	passwords, err := pgpassfile.ReadPassfile(p["passfile"])
	if err != nil {
		return errors.New("its passfile cannot be read")
	}
	host, _, _ := strings.Cut(cmp.Or(p["host"], p["hostaddr"]), ",")
	if host == "" || host[0] == '/' {
		host = "localhost"
	}
	port, _, _ := strings.Cut(withDefaultPorts(p["port"]), ",")
	p["password"] = passwords.FindPassword(host, port, cmp.Or(p["dbname"], p["user"]), p["user"])
	// With no password, the pooler would trust every client.
	if p["password"] == "" {
		return errors.New("its passfile has no password for this host, port, database and user")
	}
	return nil
}

// variable looks a name up in a list of the form of os.Environ.
func variable(environ []string, name string) (value string) {
	for _, entry := range environ {
		if rest, found := strings.CutPrefix(entry, name+"="); found {
			value = rest
		}
	}
	return value
}
