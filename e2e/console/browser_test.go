package console

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

// Keys, as WebDriver names them.
const (
	tab    = "\uE004"
	enter  = "\uE007"
	escape = "\uE00C"
)

// browser is a headless Chromium, driven over WebDriver.
type browser struct {
	t       *testing.T
	session string
}

func startBrowser(t *testing.T) *browser {
	chromedriver, err := exec.LookPath("chromedriver")
	if err != nil {
		t.Fatalf("%v (run `make test`, which installs it)", err)
	}
	port := testbed.FreePort()
	driver := testbed.Start(t, chromedriver, fmt.Sprint("--port=", port))
	driver.Await(t, &driver.Stdout, "started successfully")
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update",
		"--disable-sync", "--disable-dev-shm-usage", "--user-data-dir=" + t.TempDir(),
	}
	if os.Geteuid() == 0 { // as everybody is in the tests' own user namespace
		args = append(args, "--no-sandbox")
	}
	b := &browser{t: t, session: fmt.Sprintf("http://127.0.0.1:%d/session", port)}
	var started struct{ SessionID string }
	b.call("POST", "", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"args": args}, "goog:loggingPrefs": object{"browser": "WARNING"},
	}}}, &started)
	b.session += "/" + started.SessionID
	t.Cleanup(func() {
		if t.Failed() {
			t.Logf("the page says:\n%s", b.text("body"))
		}
		b.call("DELETE", "", object{}, nil)
	})
	b.resize(1280, 900)
	return b
}

type object = map[string]any

func (b *browser) call(method, path string, request, answer any) {
	b.t.Helper()
	body, _ := json.Marshal(request)
	req, err := http.NewRequest(method, b.session+path, bytes.NewReader(body))
	must(b.t, err)
	resp, err := http.DefaultClient.Do(req)
	must(b.t, err)
	defer resp.Body.Close()
	var wrapped struct{ Value json.RawMessage }
	if must(b.t, json.NewDecoder(resp.Body).Decode(&wrapped)); resp.StatusCode != http.StatusOK {
		b.t.Fatalf("%s %s: %.500s", path, body, wrapped.Value)
	} else if answer != nil {
		must(b.t, json.Unmarshal(wrapped.Value, answer))
	}
}

func (b *browser) devTools(command string, parameters object, answer any) {
	b.t.Helper()
	b.call("POST", "/goog/cdp/execute", object{"cmd": command, "params": parameters}, answer)
}

func (b *browser) open(url string) { b.call("POST", "/url", object{"url": url}, nil) }

func (b *browser) resize(width, height int) {
	b.devTools("Emulation.setDeviceMetricsOverride", object{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": width < 600}, nil)
}

// eval returns an expression's value as text. The expression knows the argument as arg.
func (b *browser) eval(expression, arg string) (value string) {
	b.t.Helper()
	b.call("POST", "/execute/sync", object{"script": "const [arg] = arguments; return String(" + expression + ")", "args": []string{arg}}, &value)
	return value
}

// text is what a person sees in the elements.
func (b *browser) text(selector string) string {
	b.t.Helper()
	return b.eval(`[...document.querySelectorAll(arg)].map(e => e.value || e.innerText).join("\n")`, selector)
}

func (b *browser) await(selector, text string) {
	b.t.Helper()
	testbed.Eventually(b.t, fmt.Sprintf("%q in %s", text, selector), func() bool { return strings.Contains(b.text(selector), text) })
}

// press types on the keyboard, into whatever has the focus.
func (b *browser) press(keys string) {
	b.t.Helper()
	var actions []object
	for _, key := range keys {
		actions = append(actions, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	b.call("POST", "/actions", object{"actions": []object{{"type": "key", "id": "keyboard", "actions": actions}}}, nil)
}

// focused returns the name of the element that has the focus.
func (b *browser) focused() string {
	b.t.Helper()
	return b.eval(`(e => e.ariaLabel ?? (e.closest("label")?.firstChild ?? e).innerText)(document.activeElement)`, "")
}

// tabTo presses Tab until the control with that name has the focus.
func (b *browser) tabTo(name string) {
	b.t.Helper()
	for presses := 0; b.focused() != name; presses++ {
		if b.press(tab); presses > 300 {
			b.t.Fatalf("Tab does not reach %q", name)
		}
	}
}

// use works a link or a button by keyboard alone.
func (b *browser) use(name string) {
	b.t.Helper()
	b.tabTo(name)
	b.press(enter)
}

// screenshot saves build/screenshots/NAME.png, for a person to look at.
func (b *browser) screenshot(name string) {
	var shot struct{ Data string }
	b.devTools("Page.captureScreenshot", object{}, &shot)
	picture, err := base64.StdEncoding.DecodeString(shot.Data)
	must(b.t, err)
	dir := filepath.Join(testbed.Root(), "build/screenshots")
	must(b.t, os.MkdirAll(dir, 0o755))
	must(b.t, os.WriteFile(filepath.Join(dir, name+".png"), picture, 0o644))
}

// expectNoComplaints allows only for the API's own refusals, which the browser logs too.
func (b *browser) expectNoComplaints() {
	b.t.Helper()
	var entries []struct{ Message string }
	b.call("POST", "/se/log", object{"type": "browser"}, &entries)
	for _, e := range entries {
		if !strings.Contains(e.Message, "/v1/") || !strings.Contains(e.Message, "Failed to load resource") {
			b.t.Errorf("the browser says: %s", e.Message)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
