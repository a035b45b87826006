package integration

import (
	"fmt"
	"net/http"
	"os"
	"path"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/jackc/pgx/v5/pgconn"
	"go.yaml.in/yaml/v3"
)

func projectFile(t *testing.T, name string) string {
	t.Helper()
	text, err := os.ReadFile("../" + name)
	must(t, err)
	return string(text)
}

// repoint changes the one place where a shipped file names a server.
func repoint(t *testing.T, text, from, to string) string {
	t.Helper()
	equal(t, "mentions of "+from, strings.Count(text, from), 1)
	return strings.Replace(text, from, to, 1)
}

func imageVariables(t *testing.T) []string {
	t.Helper()
	line := regexp.MustCompile(`(?m)^ENV (.*)$`).FindStringSubmatch(projectFile(t, "Dockerfile"))
	return strings.Fields(strings.ReplaceAll(line[1], `"`, ""))
}

// deploy starts a pooler on loopback ports of its own. Every other setting is the shipped one.
// It returns a function that probes http_addr.
func (p *pooler) deploy(args ...string) func(path string) (status int) {
	p.t.Helper()
	web := target{host: loopback, port: freePort(p.t)}.address()
	p.env = append(p.env, "POOLER_LISTEN_ADDR="+loopback, "POOLER_LISTEN_PORT="+strconv.Itoa(p.port), "POOLER_HTTP_ADDR="+web)
	p.run(args...)
	p.awaitLog("process up")
	equal(p.t, "a variable is misspelt", p.hasLogged("is ignored"), false)
	return func(path string) int {
		response, err := http.Get("http://" + web + path)
		must(p.t, err)
		defer response.Body.Close()
		return response.StatusCode
	}
}

func TestDeployedByComposeThePoolerServesAndStopsDespiteAnIdleClient(t *testing.T) {
	t.Parallel()
	var compose struct {
		Services map[string]struct{ Environment map[string]string }
	}
	must(t, yaml.Unmarshal([]byte(projectFile(t, "deploy/compose.yaml")), &compose))
	p := newPooler(newDatabase(t, sharedServer))
	variables := compose.Services["pooler"].Environment
	variables["POOLER_URL"] = repoint(t, variables["POOLER_URL"], "${POSTGRES_PASSWORD}@postgres:5432/app",
		rolePassword+"@"+p.db.direct().address()+"/"+p.db.name)
	p.env = imageVariables(t)
	for name, value := range variables {
		p.env = append(p.env, name+"="+value)
	}
	p.deploy()

	equal(t, "a wrong password", login(p.in(p.db.name), "wrong"), "28P01")
	idle, err := pgconn.Connect(t.Context(), p.in(p.db.name).url(rolePassword))
	must(t, err)
	defer idle.Close(t.Context())
	must(t, idle.Exec(t.Context(), "SELECT * FROM fruit").Close())
	must(t, p.cmd.Process.Signal(syscall.SIGTERM))
	equal(t, "the exit status", p.awaitExit(), 0)
}

func TestDeployedInKubernetesAReplicaDrainsWhileAnotherServes(t *testing.T) {
	t.Parallel()
	type probe struct {
		Get struct{ Path string } `yaml:"httpGet"`
	}
	type container struct {
		Args  []string
		Live  probe `yaml:"livenessProbe"`
		Ready probe `yaml:"readinessProbe"`
	}
	var deployment struct {
		Spec struct {
			Template struct {
				Spec struct{ Containers []container }
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(projectFile(t, "deploy/kubernetes/deployment.yaml")), &deployment))
	pod := deployment.Spec.Template.Spec.Containers[0]
	file, db := path.Base(pod.Args[0]), newDatabase(t, sharedServer)
	replica := func() (*pooler, func(string) int) {
		p := newPooler(db)
		p.env, p.database = imageVariables(t), db.name
		p.write(authFile, userLine("app", rolePassword))
		p.write(file, repoint(t, projectFile(t, "deploy/kubernetes/"+file), "host = \"postgres\"\nport = 5432",
			fmt.Sprintf("host = %q\nport = %d", db.server.Host, db.server.Port)))
		return p, p.deploy(file)
	}
	leaving, ask := replica()
	staying, _ := replica()
	equal(t, "readiness", ask(pod.Ready.Get.Path), http.StatusOK)

	conn, err := pgconn.Connect(t.Context(), leaving.url(rolePassword))
	must(t, err)
	defer conn.Close(t.Context())
	must(t, conn.Exec(t.Context(), "BEGIN; INSERT INTO events VALUES (1)").Close())
	must(t, leaving.cmd.Process.Signal(syscall.SIGTERM))
	eventually(t, "readiness", http.StatusServiceUnavailable, func() int { return ask(pod.Ready.Get.Path) })
	equal(t, "liveness", ask(pod.Live.Get.Path), http.StatusOK)
	must(t, conn.Exec(t.Context(), "COMMIT").Close())
	equal(t, "the exit status", leaving.awaitExit(), 0)

	rows, err := driverValue(staying.target, rolePassword, "SELECT count(*) FROM events")
	must(t, err)
	equal(t, "committed rows", rows, "1")
}

func TestTheFileInTheHelpIsEnoughToStartFrom(t *testing.T) {
	t.Parallel()
	help, err := command(t.Context(), executable, "--help").Output()
	must(t, err)
	p := newPooler(newDatabase(t, sharedServer))
	example := regexp.MustCompile(`(?s)\[pooler\].*?\n\n`).Find(help)
	p.write(configFile, repoint(t, string(example), `"db.example.com"`, fmt.Sprintf("%q\nport = %d", p.db.server.Host, p.db.server.Port)))
	p.write(authFile, userLine("app", "secret"))
	p.env = []string{"POOLER_UNIX_SOCKET_DIR="}
	p.deploy(configFile)
	equal(t, "the user", login(p.in(p.db.name), "secret"), "app")
}
