package e2e

import (
	"errors"
	"strings"
	"testing"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/e2e/internal/testbed"
)

const fixed = "10.13.37.10"

func TestFixedAddresses(t *testing.T) {
	t.Parallel()
	check(t, testbed.StartServer(t, "--relays", "2"),
		aFixedAddressOverridesTheHelloAndAnotherHold,
		aFixedAddressIsTakenFromAHoldAndNotFromAPlayer,
		aFixedAddressIsTakenBackFromItsDeadConnection,
	)
}

func aFixedAddressOverridesTheHelloAndAnotherHold(t *testing.T, l *lan) {
	plain := l.ticket("Host")
	same(t, jwtPart(t, plain, 1)["address"], nil)
	witness, before := l.join("Witness"), l.joinWith(plain, 0)
	awaitPeer(witness, before)
	depart(t, before, witness)
	host := l.joinWith(l.ticket("Host", "address", fixed), before.Address)
	same(t, host.Address, virtual(fixed))
	expectOverTCP(t, host, witness)
}

func aFixedAddressIsTakenFromAHoldAndNotFromAPlayer(t *testing.T, l *lan) {
	witness, squatter, ticket := l.join("Witness"), l.joinAt("Squatter", virtual(fixed)), l.ticket("Host", "address", fixed)
	if reject, ok := errors.AsType[wire.Reject](l.connect().Hello(bearing(ticket, 0))); !ok || !strings.Contains(reject.Message, fixed) {
		t.Fatalf("got %v, want a Reject that names the address", reject)
	}
	awaitPeer(witness, squatter)
	expectOverTCP(t, witness, squatter)
	depart(t, squatter, witness)
	same(t, l.joinWith(ticket, 0).Address, virtual(fixed))
}

func aFixedAddressIsTakenBackFromItsDeadConnection(t *testing.T, l *lan) {
	ticket := l.ticket("Host", "address", fixed)
	dead := l.joinWith(ticket, 0)
	dead.Mute()
	same(t, l.joinWith(ticket, 0).Address, virtual(fixed))
	dead.ExpectClosed()
}
