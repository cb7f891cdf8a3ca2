package auth

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

var asked = wire.Hello{Network: "friday", Player: "Al", Ticket: "ticket-hunter2", Address: 0x0A0D2507}

func askWebhook(t *testing.T, s site, hello wire.Hello) (Grant, error) {
	w := NewWebhook(secretURL, "key-hunter2")
	w.endpoint.client.Transport = s
	return w.Authenticate(t.Context(), hello)
}

func TestAWebhookIsSentTheHelloAndTheKey(t *testing.T) {
	var got string
	_, err := askWebhook(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		got = strings.Join([]string{r.Method, r.Header.Get("Authorization"), r.Header.Get("Content-Type"), string(body)}, " ")
		answering(http.StatusOK, `{"allow": true}`)(w, r)
	}, asked)
	const want = `POST Bearer key-hunter2 application/json {"network":"friday","player":"Al","ticket":"ticket-hunter2","address":"10.13.37.7"}`
	if err != nil || got != want {
		t.Fatalf("sent %s, and got %v", got, err)
	}
}

func TestAWebhookAdmitsAndMayOverride(t *testing.T) {
	id := digest([]byte(asked.Ticket))
	for _, c := range []struct {
		hello  wire.Hello
		answer string
		want   Grant
	}{
		{asked, `{"allow": true, "unknown": 1}`, Grant{Network: "friday", Player: "Al", TicketID: id}},
		{wire.Hello{Network: "n"}, `{"allow": true}`, Grant{Network: "n"}},
		{
			asked,
			`{"allow": true, "network": "n", "player": "p", "subject": "s", "address": "10.13.37.9", "issuedAt": "2030-01-31T19:00:00+01:00"}`,
			Grant{Network: "n", Player: "p", Subject: "s", TicketID: id, Address: 0x0A0D2509, IssuedAt: time.Date(2030, 1, 31, 18, 0, 0, 0, time.UTC)},
		},
	} {
		if got, err := askWebhook(t, answering(http.StatusOK, c.answer), c.hello); err != nil || got != c.want {
			t.Errorf("%s: got %+v, %v", c.answer, got, err)
		}
	}
}

func TestAWebhooksRefusalIsFinalAndSaysWhy(t *testing.T) {
	const unexplained = "the community's account server refused this player"
	for _, c := range []struct {
		status       int
		answer, want string
	}{
		{http.StatusOK, `{"allow": false, "message": "banned until May"}`, "banned until May"},
		{http.StatusOK, `{"allow": false}`, unexplained},
		{http.StatusOK, `{"allow": false, "message": "no such session: ticket-hunter2"}`, unexplained},
		{http.StatusOK, `{"allow": false, "message": "` + strings.Repeat("€", 1000) + `"}`, strings.Repeat("€", maxMessage/3)},
		{http.StatusForbidden, `{"allow": false, "message": "no"}`, "no"},
	} {
		_, err := askWebhook(t, answering(c.status, c.answer), asked)
		if want := unauthorized(c.want); !errors.Is(err, want) {
			t.Errorf("got %v, want %v", err, want)
		}
	}
}

func TestAFailingWebhookNeitherAdmitsNorRejects(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		sites := faults(`{"allow": true}`)
		for cause, answer := range map[string]string{
			`no "allow"`: `{}`,
			"type bool":  `{"allow": "true"}`,
			"address":    `{"allow": true, "address": "hunter2"}`,
			"issuedAt":   `{"allow": true, "issuedAt": "hunter2"}`,
			"subject":    `{"allow": true, "subject": "` + strings.Repeat("s", maxIdentity+1) + `"}`,
		} {
			sites[cause] = answering(http.StatusOK, answer)
		}
		sites["403"] = answering(http.StatusForbidden, `<h1>Blocked by a proxy</h1>`)
		for cause, s := range sites {
			_, err := askWebhook(t, s, asked)
			expectFault(t, err, cause)
		}
	})
}
