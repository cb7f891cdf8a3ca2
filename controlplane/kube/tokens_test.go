package kube

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	relayUser = "system:serviceaccount:games:relay"
	aToken    = "header.claims.signature"
)

// apiServer gives every token the same review, after a moment.
type apiServer struct {
	status authenticationv1.TokenReviewStatus
	err    error
	calls  int
}

func (s *apiServer) Create(context.Context, *authenticationv1.TokenReview, metav1.CreateOptions) (*authenticationv1.TokenReview, error) {
	s.calls++
	time.Sleep(time.Millisecond)
	return &authenticationv1.TokenReview{Status: s.status}, s.err
}

func vouchingServer() (*apiServer, *tokens) {
	s := &apiServer{status: authenticationv1.TokenReviewStatus{
		Authenticated: true, Audiences: []string{"lanyard"},
		User: authenticationv1.UserInfo{Username: relayUser, Extra: map[string]authenticationv1.ExtraValue{podUIDKey: {"uid"}}},
	}}
	return s, newTokens(s, relayUser, "lanyard")
}

func wantPod(t *testing.T, known *tokens, token, want string) {
	t.Helper()
	if pod, err := known.identify(t.Context(), token); pod != want || err != nil {
		t.Errorf("got pod %q and error %v, want pod %q", pod, err, want)
	}
}

func TestOnlyARelayPodsTokenForThisAudienceIsAccepted(t *testing.T) {
	type status = authenticationv1.TokenReviewStatus
	for name, spoil := range map[string]func(*status){
		"invalid":          func(s *status) { s.Authenticated = false },
		"another account":  func(s *status) { s.User.Username += "2" },
		"another audience": func(s *status) { s.Audiences = []string{"vault"} },
		"bound to no pod":  func(s *status) { s.User.Extra = nil },
	} {
		t.Run(name, func(t *testing.T) {
			server, known := vouchingServer()
			spoil(&server.status)
			wantPod(t, known, aToken, "")
		})
	}
}

func TestAKeyIsNotShownToTheAPIServer(t *testing.T) {
	server, known := vouchingServer()
	wantPod(t, known, "an-admin-key", "")
	if server.calls != 0 {
		t.Error("the key was sent for review")
	}
}

func TestManyCallsCostOneReviewUntilTheNextIsDue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, known := vouchingServer()
		var wg sync.WaitGroup
		for range 20 {
			wg.Go(func() { wantPod(t, known, aToken, "uid") })
		}
		wg.Wait()
		wantPod(t, known, aToken, "uid")
		if server.calls != 1 {
			t.Errorf("%d reviews, want 1", server.calls)
		}

		server.status.Authenticated = false
		time.Sleep(reviewEvery)
		wantPod(t, known, aToken, "")
		wantPod(t, known, aToken, "")
	})
}

func TestKnownTokensOutlastAnOutageForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, known := vouchingServer()
		wantPod(t, known, aToken, "uid")
		server.err = errors.New("connection refused")
		if _, err := known.identify(t.Context(), "a.new.token"); !errors.Is(err, server.err) {
			t.Errorf("a new token got error %v, want the API server's", err)
		}
		time.Sleep(trustFor - time.Second)
		wantPod(t, known, aToken, "uid")
		time.Sleep(time.Second)
		if _, err := known.identify(t.Context(), aToken); !errors.Is(err, server.err) {
			t.Errorf("a lapsed token got error %v, want the API server's", err)
		}
	})
}
