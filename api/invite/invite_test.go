package invite

import (
	"strings"
	"testing"
)

var sample = Invite{Server: "relay.example.com", Fingerprint: "sha256:" + strings.Repeat("ab", 32), Ticket: "top-secret"}

func TestTheFormatStays(t *testing.T) {
	const word = "lanyard1.eyJzZXJ2ZXIiOiJhLmV4YW1wbGU6NSIsInRpY2tldCI6InQiLCJsYXRlciI6MX3cY2eC"
	if got, err := Parse(word); err != nil || got != (Invite{Server: "a.example:5", Ticket: "t"}) {
		t.Errorf("got %+v, %v", got, err)
	}
}

func TestAnInviteSurvivesBeingPasted(t *testing.T) {
	word := sample.Encode()
	for _, text := range []string{word, " " + word + "\r\n", "'" + word + "'", "“" + word + "”.", "\uFEFF" + word, word[:70] + "\n  " + word[70:]} {
		if got, err := Parse(text); err != nil || got != sample || !Is(text) {
			t.Errorf("%q gives %+v, %v", text, got, err)
		}
	}
}

func TestABadInviteIsNamedAndNotRepeated(t *testing.T) {
	word := sample.Encode()
	cases := map[string]string{
		"lanyard2" + word[8:]:                           "later release",
		word[3:]:                                        "no invite",
		word[:50] + "A" + word[51:]:                     "damaged",
		Invite{Ticket: "top-secret"}.Encode():           "not HOST",
		Invite{Server: "a", Fingerprint: "ab"}.Encode(): "made wrongly",
	}
	for size := len(prefix) + 1; size < len(word); size++ {
		cases[word[:size]] = "cut short"
	}
	for text, want := range cases {
		if _, err := Parse(text); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "top-secret") {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
	if Is("lanyard1.exe") {
		t.Error("a program's name is taken for an invite")
	}
}

func FuzzParse(f *testing.F) {
	f.Add(sample.Encode())
	f.Fuzz(func(t *testing.T, text string) {
		if first, err := Parse(text); err == nil {
			if second, err := Parse(first.Encode()); err != nil || first != second {
				t.Errorf("%+v comes back as %+v, %v", first, second, err)
			}
		}
	})
}
