//go:build browser

package integration

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"
)

// These are WebDriver's codes for keys.
const (
	enterKey = "\ue007"
	downKey  = "\ue015"
)

// object is a JSON object.
type object = map[string]any

// browser is a headless Chromium or Firefox, driven by the WebDriver protocol.
type browser struct {
	t    *testing.T
	name string
	url  string // url is that of the driver's session.
}

// inEachBrowser runs a test in one browser after the other.
func inEachBrowser(t *testing.T, test func(*testing.T, *browser)) {
	for _, name := range []string{"chromium", "firefox"} {
		t.Run(name, func(t *testing.T) { test(t, startBrowser(t, name)) })
	}
}

func startBrowser(t *testing.T, name string) *browser {
	t.Helper()
	driver, capabilities := "chromedriver", chromiumCapabilities
	if name == "firefox" {
		driver, capabilities = "geckodriver", firefoxCapabilities
	}
	port := freePort(t)
	address := startListener(t, port, driver, fmt.Sprint("--port=", port))
	b := &browser{t: t, name: name, url: "http://" + address + "/session"}
	var session struct{ SessionID string }
	b.call(http.MethodPost, "", object{"capabilities": object{"alwaysMatch": capabilities(t)}}, &session)
	b.url += "/" + session.SessionID
	t.Cleanup(func() { b.call(http.MethodDelete, "", object{}, nil) })
	b.resize(1200, 900)
	return b
}

func chromiumCapabilities(t *testing.T) object {
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--disable-component-update", "--no-proxy-server",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE " + loopback,
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // Chromium does not start as root without it.
	}
	return object{"goog:chromeOptions": object{"binary": findProgram(t, cmp.Or(os.Getenv("CHROMIUM"), "chromium")), "args": args}}
}

func firefoxCapabilities(t *testing.T) object {
	return object{"moz:firefoxOptions": object{
		"binary": findProgram(t, cmp.Or(os.Getenv("FIREFOX"), "firefox-esr")), "args": []string{"-headless"},
		"prefs": object{"network.dns.disabled": true, "network.proxy.type": 0},
	}}
}

func findProgram(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	must(t, err)
	return path
}

// startListener runs a program until the test ends, and returns its address once it accepts on that port.
func startListener(t *testing.T, port int, program string, args ...string) string {
	t.Helper()
	cmd := command(context.Background(), program, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	must(t, cmd.Start())
	t.Cleanup(func() {
		must(t, syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL))
		_ = cmd.Wait() // It only reports the signal.
	})
	address := target{host: loopback, port: port}.address()
	eventually(t, program+" accepts", true, func() bool {
		conn, err := new(net.Dialer).DialContext(t.Context(), "tcp", address)
		return err == nil && conn.Close() == nil
	})
	return address
}

// call sends one WebDriver command, and decodes its value into result unless that is nil.
func (b *browser) call(method, path string, parameters object, result any) {
	b.t.Helper()
	body, err := json.Marshal(parameters)
	must(b.t, err)
	// The test's own context has ended by the time of its cleanup.
	ctx, stop := context.WithTimeout(context.Background(), 2*time.Minute)
	defer stop()
	request, err := http.NewRequestWithContext(ctx, method, b.url+path, bytes.NewReader(body))
	must(b.t, err)
	response, err := http.DefaultClient.Do(request)
	must(b.t, err)
	defer response.Body.Close()
	var answer struct{ Value json.RawMessage }
	must(b.t, json.NewDecoder(response.Body).Decode(&answer))
	if response.StatusCode != http.StatusOK {
		b.t.Fatalf("%s %s: %.600s", method, path, answer.Value)
	}
	if result != nil {
		must(b.t, json.Unmarshal(answer.Value, result))
	}
}

// open returns once the page has shown its first status.
func (b *browser) open(url string) {
	b.t.Helper()
	b.call(http.MethodPost, "/url", object{"url": url}, nil)
	b.awaitText("#cards:not([hidden])", "Pools")
}

func (b *browser) resize(width, height int) {
	b.t.Helper()
	b.call(http.MethodPost, "/window/rect", object{"width": width, "height": height}, nil)
}

// run runs the body of a function in the page, and returns its result, or that of its promise, as text.
func (b *browser) run(script string, args ...any) string {
	b.t.Helper()
	var result any
	b.call(http.MethodPost, "/execute/sync", object{"script": script, "args": append([]any{}, args...)}, &result)
	return fmt.Sprint(result)
}

// text is empty if no element matches the selector.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.run(`return document.querySelector(arguments[0])?.textContent ?? ""`, selector)
}

func (b *browser) awaitText(selector string, parts ...string) {
	b.t.Helper()
	for _, part := range parts {
		eventually(b.t, "the text of "+selector, part, func() string {
			text := b.text(selector)
			if strings.Contains(text, part) {
				return part
			}
			return text
		})
	}
}

// typeInto sends real key events to an element.
func (b *browser) typeInto(selector, keys string) {
	b.t.Helper()
	var element map[string]string
	b.call(http.MethodPost, "/element", object{"using": "css selector", "value": selector}, &element)
	const elementKey = "element-6066-11e4-a52e-4f735466cecf" // The protocol fixes this name.
	b.call(http.MethodPost, "/element/"+element[elementKey]+"/value", object{"text": keys}, nil)
}

// assertQuietConsole works only in Chromium, since geckodriver has no command for the console.
func (b *browser) assertQuietConsole() {
	b.t.Helper()
	if b.name == "chromium" {
		var entries []struct{ Message string }
		b.call(http.MethodPost, "/se/log", object{"type": "browser"}, &entries)
		equal(b.t, "the browser's console", fmt.Sprint(entries), "[]")
	}
}

// assertAccessible runs all of axe-core's default rules on the page as it is.
func (b *browser) assertAccessible() {
	b.t.Helper()
	axe, err := os.ReadFile("../.tools/axe/node_modules/axe-core/axe.min.js")
	must(b.t, err)
	violations := b.run(string(axe) + `;
		return window.axe.run({ preload: false }).then(({ violations }) =>
			violations.flatMap(rule => rule.nodes.map(node => [rule.id, node.html, node.failureSummary].join(": "))).join("\n"))`)
	equal(b.t, "accessibility violations", violations, "")
}
