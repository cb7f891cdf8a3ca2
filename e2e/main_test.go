// Package e2e tests Lanyard's real programs, as built into bin/, on a private network with no route out.
package e2e

import (
	"testing"

	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }
