package launcher

import (
	"errors"
	"net/netip"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

func TestOnlyOptionsThatAreSetOverrideTheConfig(t *testing.T) {
	off, timeout := false, 2*time.Second
	got := Options{Network: "lan", IPX: &off, AddressTimeout: &timeout}.environment()
	got = slices.DeleteFunc(got, func(variable string) bool { return strings.HasSuffix(variable, "=") })
	want := []string{"LANYARD_NETWORK=lan", "LANYARD_ADDRESS_TIMEOUT=2000", "LANYARD_IPX=false"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestAFingerprintIsDroppedBeforeEncryptionIsTurnedOff(t *testing.T) {
	got := Options{NoFingerprint: true, Encrypt: new(false)}.assignments()
	if want := []string{"NetworkRelay.Fingerprint=", "NetworkRelay.Encrypt=false"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestBadOptionsAreNamedBeforeTheGameStarts(t *testing.T) {
	negative := -time.Second
	for want, options := range map[string]Options{
		"no server":            {},
		`"relay:"`:             {Server: "relay:"},
		`":41300"`:             {Server: ":41300"},
		`"relay:0"`:            {Server: "relay:0"},
		`"relay:65536"`:        {Server: "relay:65536"},
		`"https://relay:4130"`: {Server: "https://relay:4130"},
		"64 hex":               {Server: "relay", Fingerprint: "sha256:00"},
		"timeout -1s":          {Server: "relay", AddressTimeout: &negative},
		"::1 is not an IPv4":   {Server: "relay", Address: netip.IPv6Loopback()},
	} {
		cmd := exec.Command("game")
		if _, err := new(Launcher).Start(cmd, options); err == nil || !strings.Contains(err.Error(), want) || cmd.Process != nil {
			t.Errorf("%+v gave %v, want an error with %s", options, err, want)
		}
	}
}

func TestGoodOptionsGetAsFarAsStarting(t *testing.T) {
	want := errors.ErrUnsupported
	if runtime.GOOS == "windows" || runtime.GOOS == "linux" {
		want = exec.ErrNotFound
	}
	for _, server := range []string{"relay", "relay:1", "192.0.2.1:65535", "2001:db8::1", "[2001:db8::1]", "[::1]:41300"} {
		if _, err := new(Launcher).Start(exec.Command("no-such-game"), Options{Server: server}); !errors.Is(err, want) {
			t.Errorf("%s gave %v, want %v", server, err, want)
		}
	}
}
