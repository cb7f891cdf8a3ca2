package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func pairingHandshake(key, guid, extension string) string {
	packet := []byte("\x04\xb2\x80\x00\x00\x00\x00\x00" + guid + strings.Repeat("\x00", 32) + extension)
	mac := hmac.New(sha256.New, []byte(key))
	mac.Write(packet)
	copy(packet[24:], mac.Sum(nil))
	return string(packet)
}

func TestTwoPeersPairAcrossRelaysAndNobodyElseDoes(t *testing.T) {
	t.Parallel()
	const key, guid = "a game's key", "sixteen byte id."
	first, metrics := testbed.FreePorts(2), fmt.Sprint("127.0.0.1:", testbed.FreePort())
	testbed.StartServer(t, "--relays", "2", "--bind", "0.0.0.0", "--metrics", metrics,
		"--pair-port", strconv.Itoa(first), "--pair-key", base64.StdEncoding.EncodeToString([]byte(key)))
	at := func(relay int) string { return fmt.Sprint("127.0.0.7:", first+relay) } // from where the answers must come
	await := func(series string, want float64) {
		t.Helper()
		testbed.Eventually(t, fmt.Sprint(series, " ", want), func() bool { return testbed.Metric(t, metrics, "lanyard_relay_"+series) == want })
	}
	dropped := 0.0
	turnedAway := func(relay int, datagram string) {
		t.Helper()
		say(t, dialGuest(t, "udp", at(relay)), datagram)
		dropped++
		await(`drops_total{reason="not_paired"}`, dropped)
	}

	alice, bob := dialGuest(t, "udp", at(0)), dialGuest(t, "udp", at(1))
	say(t, alice, pairingHandshake(key, guid, ""))
	await(`pair_flows{state="waiting"}`, 1)
	turnedAway(1, pairingHandshake("another key", guid, ""))
	turnedAway(1, pairingHandshake(key, guid, "signed")+" and not")
	turnedAway(1, pairingHandshake(key, guid, "")[:55])
	for relay := range 2 {
		turnedAway(relay, pairingHandshake(key, strings.Repeat("\x00", 16), ""))
	}
	say(t, bob, pairingHandshake(key, guid, "from Bob"))
	same(t, hear(t, alice), pairingHandshake(key, guid, "from Bob"))

	for relay := range 2 {
		turnedAway(relay, pairingHandshake(key, guid, "from a third"))
		turnedAway(relay, "with no handshake")
	}
	for _, datagram := range []string{pairingHandshake(key, guid, ""), "", string(noise(1472))} {
		say(t, alice, string(noise(1473)))
		say(t, alice, datagram)
		same(t, hear(t, bob), datagram)
		say(t, bob, datagram)
		same(t, hear(t, alice), datagram)
	}
	await(`pair_flows{state="waiting"}`, 0)
	await(`pair_flows{state="paired"}`, 2)
}
