package hookconfig

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lanyard-relay/lanyard/api/invite"
)

var sample = invite.Invite{Server: "[2001:db8::1]:5", Fingerprint: "sha256:ab", Ticket: "no\nLanOnly: true # 'x'"}

func TestAnInviteGoesIntoAFileAsPeopleSaveIt(t *testing.T) {
	const theirs = "# mine\r\nnetworkrelay:\r\n  SERVER: old # at home\r\n  Port: 7\r\n  IPX: no\r\nPlayer: {Username: Zoë}"
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(theirs)
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		text string
		kept []string
	}{
		"none":          {},
		"empty section": {"NetworkRelay:\nLogging:\n", []string{"Logging:"}},
		"UTF-8":         {theirs, []string{"# mine\nnetworkrelay", "# at home", "IPX: no", "Zoë"}},
		"with a mark":   {"\uFEFF" + theirs, []string{"IPX: no", "Zoë"}},
		"UTF-16":        {utf16, []string{"IPX: no", "Zoë"}},
		"ANSI":          {"Player:\n  Username: \x8e\xeb\xff\n", []string{"Username: \x8e\xeb\xff\n"}},
		"keys twice":    {"NetworkRelay: {Server: a}\n---\nNetworkRelay: {Server: b, Server: c, Enabled: no}\n", nil},
	} {
		text, err := WithInvite([]byte(c.text), sample)
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		f, err := Parse(text)
		if err != nil {
			t.Fatalf("%s: %v in\n%s", name, err, text)
		}
		got := invite.Invite{Server: f.Get(Relay, "Server"), Fingerprint: f.Get(Relay, "Fingerprint"), Ticket: f.Get(Relay, "Ticket")}
		if got != sample || !f.On(Relay, "Enabled") || f.Get(Relay, "Port") != "" || f.On(Relay, "LanOnly") {
			t.Errorf("%s gives:\n%s", name, text)
		}
		for _, part := range c.kept {
			if !strings.Contains(string(text), part) {
				t.Errorf("%s has lost %q:\n%s", name, part, text)
			}
		}
	}
}

func FuzzWithInvite(f *testing.F) {
	f.Add([]byte("a: &x 1\nNetworkRelay:\n  Server: *x\n  Ticket: [1]\n---\n"))
	f.Fuzz(func(t *testing.T, text []byte) {
		if edited, err := WithInvite(text, sample); err == nil {
			if file, err := Parse(edited); err == nil && file.Get(Relay, "Ticket") != sample.Ticket {
				t.Errorf("%q gives %q", text, edited)
			}
		}
	})
}
