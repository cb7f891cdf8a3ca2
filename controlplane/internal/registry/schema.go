package registry

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"go.etcd.io/etcd/api/v3/mvccpb"
	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/link"
)

// The layout in etcd. Values are JSON. A change that an older release would misread needs a new
// schemaVersion and a migration in initialize.
const (
	schemaVersion = "1"

	root         = "/lanyard/"
	schemaKey    = root + "schema"   // schemaVersion
	keyringKey   = root + "keyring"  // keyring
	seatPrefix   = root + "seats/"   // + network id + "/" + address: Seat
	stampPrefix  = root + "stamps/"  // + network id: empty, and written whenever a member changes
	banPrefix    = root + "bans/"    // + kind + "/" + name in base64: ban
	apiKeyPrefix = root + "apikeys/" // + id: APIKey
	relayPrefix  = root + "relays/"  // + relay id: Relay
	leasePrefix  = root + "leases/"  // + relay id: empty, and gone with its lease
)

// NetworkID stands for a network's name wherever users' text must not appear.
type NetworkID [16]byte

// NetworkIDOf gives names that differ only in letter case the same id.
func NetworkIDOf(name string) NetworkID {
	sum := sha256.Sum256([]byte(FoldName(name)))
	return NetworkID(sum[:])
}

// FoldName gives the same text for all spellings of one name.
func FoldName(name string) string { return strings.ToUpper(name) }

func (id NetworkID) String() string { return hex.EncodeToString(id[:]) }

func parseNetworkID(text string) (id NetworkID, _ error) {
	if b, err := hex.DecodeString(text); err == nil && len(b) == len(id) {
		return NetworkID(b), nil
	}
	return id, fmt.Errorf("%q is not a network's id", text)
}

// RelayID names one run of one relay. It is never zero.
type RelayID uint64

func (id RelayID) String() string { return fmt.Sprintf("%016x", uint64(id)) }

// MarshalText keeps the id out of JSON's numbers, which other tools would round.
func (id RelayID) MarshalText() ([]byte, error) { return []byte(id.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (id *RelayID) UnmarshalText(text []byte) error {
	n, err := strconv.ParseUint(string(text), 16, 64)
	*id = RelayID(n)
	return err
}

// Relay is a relay's record. It outlives the lease, so that a relay can still be asked about its members.
type Relay struct {
	ServiceAddress string   `json:"serviceAddress"`
	Pin            link.Pin `json:"pin,omitzero"`
	Name           string   `json:"name,omitempty"`
	// Instance is what the platform knows the relay by, if it vouched for it: in Kubernetes, the pod's UID.
	Instance string `json:"instance,omitempty"`
	// Started is by the relay's own clock.
	Started time.Time `json:"started,omitzero"`
}

// Seat is one address in one network: either a live member's, or held for a player who left.
type Seat struct {
	NetworkID NetworkID `json:"-"`
	Address   wire.Addr `json:"-"`
	// Revision is etcd's revision of the seat's last write.
	Revision int64 `json:"-"`
	// Joined is the revision of the member's join, once that is no longer the last write.
	Joined int64 `json:"joined,omitzero"`

	Network  string    `json:"network"`
	Netmask  wire.Addr `json:"netmask"`
	Owner    string    `json:"owner"` // a digest by which the player is known again
	Name     string    `json:"name,omitempty"`
	Subject  string    `json:"subject,omitempty"`
	TicketID string    `json:"ticketId,omitempty"`
	IssuedAt time.Time `json:"issuedAt,omitzero"` // of the ticket
	// PublicPorts wait for their player with the address.
	PublicPorts []PublicPort `json:"publicPorts,omitempty"`
	// Gateway is a relay's own member, which stands for its guests.
	Gateway bool `json:"gateway,omitzero"`
	// Since is when the member joined, or when it left.
	Since time.Time `json:"since"`
	// The rest is zero in a held seat.
	Relay      RelayID `json:"relay,omitzero"`
	Connection uint64  `json:"connection,omitzero"`
	Encrypted  bool    `json:"encrypted,omitzero"`
	// Tenure counts the connections of a member that can resume, from 1.
	Tenure uint32 `json:"tenure,omitzero"`
	// Away is a member that has lost that connection, and may yet resume.
	Away bool `json:"away,omitzero"`
}

// ID is the member's: the revision of its join, which is unique, rising, and free of any counter.
func (s Seat) ID() int64 { return cmp.Or(s.Joined, s.Revision) }

// Live reports whether the seat has a member.
func (s Seat) Live() bool { return s.Relay != 0 }

func (s Seat) key() string { return seatPrefix + s.NetworkID.String() + "/" + s.Address.String() }

// unchanged holds while nobody has written to the seat since it was read.
func (s Seat) unchanged() clientv3.Cmp { return unchanged(s.key(), s.Revision) }

// stamp is the revision of a network's last join or leave, or zero if etcd has no trace of the network.
// Comparing it costs the same however many seats there are.
type stamp struct {
	network  NetworkID
	revision int64
}

func (s stamp) key() string { return stampPrefix + s.network.String() }

func (s stamp) unchanged() clientv3.Cmp { return unchanged(s.key(), s.revision) }

func allUnchanged(stamps []stamp) (conditions []clientv3.Cmp) {
	for _, s := range stamps {
		conditions = append(conditions, s.unchanged())
	}
	return conditions
}

func (s stamp) renew() clientv3.Op { return clientv3.OpPut(s.key(), "") }

// parseSeat reads a seat's key, and its value unless the entry is a deletion.
func parseSeat(kv *mvccpb.KeyValue) (Seat, error) {
	s := Seat{Revision: kv.ModRevision}
	network, address, _ := strings.Cut(strings.TrimPrefix(string(kv.Key), seatPrefix), "/")
	id, idErr := parseNetworkID(network)
	ip, ipErr := netip.ParseAddr(address)
	s.NetworkID, s.Address = id, wire.AddrFrom(ip)
	if idErr != nil || ipErr != nil || s.key() != string(kv.Key) { // under another spelling, it could never be released
		return s, fmt.Errorf("etcd key %q does not name a network and an address", kv.Key)
	}
	return s, parseValue(kv, &s)
}

// parseValue leaves v alone if the entry is a deletion.
func parseValue(kv *mvccpb.KeyValue, v any) error {
	if deleted(kv) {
		return nil
	}
	if err := json.Unmarshal(kv.Value, v); err != nil {
		return fmt.Errorf("value of etcd key %q: %w", kv.Key, err)
	}
	return nil
}

func deleted(kv *mvccpb.KeyValue) bool { return kv.Version == 0 }

func put(key string, v any) clientv3.Op {
	value, err := json.Marshal(v)
	if err != nil {
		panic(err) // the stored types are plain structs
	}
	return clientv3.OpPut(key, string(value))
}
