package kube

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
	authenticationv1 "k8s.io/api/authentication/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	authenticationclient "k8s.io/client-go/kubernetes/typed/authentication/v1"
)

const (
	// reviewEvery is how long the token of a deleted pod goes on working.
	reviewEvery = time.Minute
	// trustFor is how long a token outlives its last good review, and covers an upgrade of the API server.
	trustFor = time.Hour
	// reviewTimeout leaves a join that waits for a review the time to finish.
	reviewTimeout = 2 * time.Second

	podUIDKey = "authentication.kubernetes.io/pod-uid"
)

// tokens has the API server judge tokens, and remembers the good ones. Only relays can add to that memory.
type tokens struct {
	reviews        authenticationclient.TokenReviewInterface
	user, audience string
	reviewing      singleflight.Group

	mu    sync.Mutex
	known map[digest]knownToken
}

type digest = [sha256.Size]byte

type knownToken struct {
	pod              string
	asked, confirmed time.Time
}

func (k knownToken) lapsed() bool { return time.Since(k.confirmed) > trustFor }

func newTokens(reviews authenticationclient.TokenReviewInterface, user, audience string) *tokens {
	return &tokens{reviews: reviews, user: user, audience: audience, known: map[digest]knownToken{}}
}

// identify returns the UID of the relay's pod, or "" for a token that is not a relay's.
func (t *tokens) identify(ctx context.Context, token string) (string, error) {
	if strings.Count(token, ".") != 2 {
		return "", nil // not a JWT, and perhaps a key that the API server should not see
	}
	id := sha256.Sum256([]byte(token))
	remembered, due := t.recall(id)
	if !due {
		return remembered, nil
	}
	pod, err, _ := t.reviewing.Do(token, func() (any, error) {
		pod, err := t.review(context.WithoutCancel(ctx), token) // other callers share the answer
		if err == nil {
			t.record(id, pod)
		}
		return pod, err
	})
	if err != nil && remembered != "" {
		return remembered, nil
	}
	return pod.(string), err
}

// recall gives a known token's next review to one caller, so that a slow API server holds up no others.
func (t *tokens) recall(id digest) (pod string, due bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	k, ok := t.known[id]
	if !ok || k.lapsed() {
		return "", true
	}
	if due = time.Since(k.asked) >= reviewEvery; due {
		k.asked = time.Now()
		t.known[id] = k
	}
	return k.pod, due
}

func (t *tokens) record(id digest, pod string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if pod == "" {
		delete(t.known, id)
		return
	}
	maps.DeleteFunc(t.known, func(_ digest, k knownToken) bool { return k.lapsed() })
	t.known[id] = knownToken{pod: pod, asked: time.Now(), confirmed: time.Now()}
}

func (t *tokens) review(ctx context.Context, token string) (pod string, _ error) {
	ctx, cancel := context.WithTimeout(ctx, reviewTimeout)
	defer cancel()
	review, err := t.reviews.Create(ctx, &authenticationv1.TokenReview{
		Spec: authenticationv1.TokenReviewSpec{Token: token, Audiences: []string{t.audience}},
	}, metav1.CreateOptions{})
	if err != nil {
		return "", fmt.Errorf("asking Kubernetes about a relay's token: %w", err)
	}
	// An authenticator that knows nothing of audiences lists none.
	s := review.Status
	if !s.Authenticated || s.User.Username != t.user || !slices.Contains(s.Audiences, t.audience) || len(s.User.Extra[podUIDKey]) != 1 {
		return "", nil
	}
	return s.User.Extra[podUIDKey][0], nil
}
