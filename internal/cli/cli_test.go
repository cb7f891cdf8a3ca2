package cli

import (
	"bytes"
	"log/slog"
	"net"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestPrintableKeepsScriptsAndEscapesControls(t *testing.T) {
	if got, want := Printable("Zoë's 玩家\x1b[2J\n\t\u202e"), `Zoë's 玩家\x1b[2J\n\t\u202e`; got != want {
		t.Fatalf("got %s, want %s", got, want)
	}
}

func TestAFloodOfOneMessageIsCountedAndHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out bytes.Buffer
		log := slog.New(throttled{slog.NewTextHandler(&out, nil), &quotas{byMessage: map[string]*quota{}}})
		for i := range logBurst + 50 {
			log.With("client", i).Info("flood")
		}
		log.Info("other")
		time.Sleep(logEvery)
		log.Info("flood")
		text := out.String()
		if strings.Count(text, "flood") != logBurst+1 || !strings.Contains(text, "other") || !strings.HasSuffix(text, "skipped=50\n") {
			t.Fatalf("the log ends with %s", text[len(text)-300:])
		}
	})
}

func TestJSONLogsShowAddressesAsText(t *testing.T) {
	var out bytes.Buffer
	slog.New(slog.NewJSONHandler(&out, &slog.HandlerOptions{ReplaceAttr: asText})).Info("m", "from", &net.TCPAddr{IP: net.IPv6loopback, Port: 1})
	if !strings.Contains(out.String(), `"level":"INFO","msg":"m","from":"[::1]:1"`) {
		t.Fatal(out.String())
	}
}
