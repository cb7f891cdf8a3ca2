package registry

import (
	"crypto/sha256"
	"log/slog"
	"reflect"
	"strings"
	"testing"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/internal/link"
)

// This is schema version 1 as releases have stored it. It must always open, and be what this release writes.
func TestStoredDataOfVersion1(t *testing.T) {
	const network, apiKey, newYear = "3b3394489677ff5f1b827a50349d1e59", "lanyard_ABCDEFGHIJKL_secret", `"2026-01-01T00:00:00Z"`
	at, hash := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), sha256.Sum256([]byte(apiKey))
	ring := keyring{TokenKey: make([]byte, 32), Signing: []SigningKey{{"K1", make([]byte, 64), at}}}
	relay := Relay{"10.0.0.1:4000", link.Pin{Certificate: []byte("c"), Key: "k"}, "n", "i", at}
	member := Seat{NetworkIDOf("lan"), 0x0A0D2505, 0, 1, "Lan", 0xFFFFFF00, "o", "Al", "s", "t", at, []PublicPort{{1, 2, true, true}}, true, at, 0xAB, 3, true, 2, true}
	held := Seat{NetworkID: member.NetworkID, Address: 0x0A0D2506, Network: "Lan", Owner: "p", Since: at}
	key := APIKey{"ABCDEFGHIJKL", "n", true, "p", at, hash[:]}
	banned := bans{{banTicket, "t"}: {At: at, Until: at}, {banSubject, "s"}: {At: at}, playerTarget(member): {At: at, Until: at}}

	stored := map[string]string{
		"/lanyard/schema": "1",
		"/lanyard/keyring": `{"tokenKey":"` + strings.Repeat("A", 43) + `=","signing":[{"id":"K1","key":"` +
			strings.Repeat("A", 86) + `==","created":` + newYear + `}]}`,
		"/lanyard/relays/00000000000000ab": `{"serviceAddress":"10.0.0.1:4000","pin":{"certificate":"Yw==","key":"k"},` +
			`"name":"n","instance":"i","started":` + newYear + `}`,
		"/lanyard/seats/" + network + "/10.13.37.5": `{"joined":1,"network":"Lan","netmask":4294967040,"owner":"o","name":"Al","subject":"s",` +
			`"ticketId":"t","issuedAt":` + newYear + `,"publicPorts":[{"port":1,"public":2,"udp":true,"tcp":true}],"gateway":true,` +
			`"since":` + newYear + `,"relay":"00000000000000ab","connection":3,"encrypted":true,"tenure":2,"away":true}`,
		"/lanyard/seats/" + network + "/10.13.37.6":                         `{"network":"Lan","netmask":0,"owner":"p","since":` + newYear + `}`,
		"/lanyard/stamps/" + network:                                        "",
		"/lanyard/bans/ticket/dA":                                           `{"at":` + newYear + `,"until":` + newYear + `}`,
		"/lanyard/bans/subject/cw":                                          `{"at":` + newYear + `}`,
		"/lanyard/bans/player/M2IzMzk0NDg5Njc3ZmY1ZjFiODI3YTUwMzQ5ZDFlNTlv": `{"at":` + newYear + `,"until":` + newYear + `}`,
		"/lanyard/apikeys/ABCDEFGHIJKL": `{"id":"ABCDEFGHIJKL","name":"n","admin":true,"networkPrefix":"p","created":` + newYear +
			`,"hash":"TDRZhCsOA5ejDJKakAffFiw9Wy+EgccAtT5I8bTVADs="}`,
	}
	writes := []clientv3.Op{
		put(keyringKey, ring), put(relayPrefix+member.Relay.String(), relay), put(member.key(), member), put(held.key(), held),
		stamp{network: member.NetworkID}.renew(), put(apiKeyPrefix+key.ID, key),
	}
	for target, b := range banned {
		writes = append(writes, put(target.key(), b))
	}
	for _, op := range writes {
		if want, known := stored[string(op.KeyBytes())]; !known || string(op.ValueBytes()) != want {
			t.Errorf("%s is written as %s", op.KeyBytes(), op.ValueBytes())
		}
	}

	etcd := startEtcd(t)
	for key, value := range stored {
		_, err := etcd.Put(t.Context(), key, value)
		must(t, err)
	}
	r := open(t, etcd, testRules)
	gotRelay, _ := r.Relay(0xAB)
	gotKey, err := r.FindAPIKey(t.Context(), apiKey)
	must(t, err)
	seats, _ := r.mirror.network(member.NetworkID)
	member.Revision, held.Revision = seats[member.Address].Revision, seats[held.Address].Revision
	for target, b := range banned {
		b.revision = r.mirror.bans[target].revision
		banned[target] = b
	}
	got := []any{r.mirror.currentKeyring(), gotRelay, seats, gotKey, r.mirror.bans}
	if want := []any{ring, relay, seating{member.Address: member, held.Address: held}, key, banned}; !reflect.DeepEqual(got, want) {
		t.Errorf("read %+v\nwant %+v", got, want)
	}
}

func TestANewerSchemaIsLeftAlone(t *testing.T) {
	etcd := startEtcd(t)
	_, err := etcd.Put(t.Context(), schemaKey, "99")
	must(t, err)
	if _, err := Open(t.Context(), etcd, testRules, slog.Default()); err == nil || !strings.Contains(err.Error(), `version "99"`) {
		t.Fatalf("got %v", err)
	}
}
