package auth

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
)

const (
	// keysLast is how long a key stays good after its issuer has withdrawn it.
	keysLast = time.Minute
	// fetchEvery keeps forged tickets from hammering the issuer, and is the longest that a new key's first ticket waits.
	fetchEvery = time.Second
)

// keySet is the public keys that an issuer publishes.
type keySet struct {
	endpoint endpoint
	good     atomic.Pointer[fetch] // the last one that succeeded

	turn chan struct{} // a lock that can be waited for with a context
	last fetch
}

type fetch struct {
	began time.Time
	keys  []jose.JSONWebKey
	err   error
}

func newKeySet(url string) *keySet {
	return &keySet{endpoint: newEndpoint(url), turn: make(chan struct{}, 1)}
}

// cached returns the keys that can be trusted without asking.
func (s *keySet) cached() []jose.JSONWebKey {
	if good := s.good.Load(); good != nil && time.Since(good.began) < keysLast {
		return good.keys
	}
	return nil
}

// fresh returns the outcome of a fetch that began after the call did. All who are waiting share one.
func (s *keySet) fresh(ctx context.Context) ([]jose.JSONWebKey, error) {
	arrived := time.Now()
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if s.last.began.After(arrived) {
		return s.last.keys, s.last.err
	}
	select {
	case <-time.After(time.Until(s.last.began.Add(fetchEvery))):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	f := fetch{began: time.Now()}
	// Others need the answer, even if this caller's client hangs up.
	if f.keys, f.err = s.download(context.WithoutCancel(ctx)); f.err == nil {
		s.good.Store(&f)
	}
	s.last = f
	return f.keys, f.err
}

func (s *keySet) download(ctx context.Context) (keys []jose.JSONWebKey, _ error) {
	status, answer, err := s.endpoint.ask(ctx, http.MethodGet, http.Header{"Cache-Control": {"no-cache"}}, nil)
	if err != nil {
		return nil, err
	}
	if status != http.StatusOK {
		return nil, unexpectedStatus(status)
	}
	var set struct{ Keys []json.RawMessage }
	if err := json.Unmarshal(answer, &set); err != nil {
		return nil, fmt.Errorf("the answer is not a JWKS: %w", err)
	}
	for _, text := range set.Keys {
		// A set may also hold kinds of key that are unknown here, which RFC 7517 says to ignore.
		var key jose.JSONWebKey
		if key.UnmarshalJSON(text) == nil && key.IsPublic() && (key.Use == "" || key.Use == "sig") {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("the answer holds no public key for signatures")
	}
	return keys, nil
}
