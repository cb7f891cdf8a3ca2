package auth

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// secretURL has "hunter2" wherever a URL can hold a secret.
const secretURL = "https://user:hunter2@accounts.example/path?key=hunter2"

// site answers an endpoint's requests without a socket, so that a test can run on synctest's clock.
type site func(http.ResponseWriter, *http.Request)

func (s site) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	s(w, r)
	if err := r.Context().Err(); err != nil {
		return nil, err
	}
	return w.Result(), nil
}

func answering(status int, body string) site {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(status)
		_, _ = io.WriteString(w, body)
	}
}

// faults are the ways in which any site fails, by what the error should say. good is an answer that would admit.
func faults(good string) map[string]site {
	return map[string]site{
		"500 Internal Server Error": answering(http.StatusInternalServerError, good),
		"401 Unauthorized":          answering(http.StatusUnauthorized, good),
		"invalid character":         answering(http.StatusOK, "<html>hunter2"),
		"more than 1048576 bytes":   answering(http.StatusOK, good+strings.Repeat(" ", maxAnswer)),
		"deadline exceeded":         func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"307 Temporary Redirect": func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/elsewhere" {
				answering(http.StatusOK, good)(w, r)
			} else {
				http.Redirect(w, r, "/elsewhere", http.StatusTemporaryRedirect)
			}
		},
	}
}

func expectReject(t *testing.T, err error, reason string) {
	t.Helper()
	if reject, ok := errors.AsType[wire.Reject](err); !ok || reject.Code != wire.RejectUnauthorized || !strings.Contains(reject.Message, reason) {
		t.Errorf("got %v, want Reject 2 with %q", err, reason)
	}
}

func expectFault(t *testing.T, err error, cause string) {
	t.Helper()
	if _, final := errors.AsType[wire.Reject](err); err == nil || final {
		t.Errorf("got %v, want a passing fault with %q", err, cause)
	} else if text := err.Error(); !strings.Contains(text, cause) || !strings.Contains(text, "accounts.example/path") || strings.Contains(text, "hunter2") {
		t.Errorf("got %q, want the site, %q and no secret", text, cause)
	}
}
