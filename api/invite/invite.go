// Package invite packs all that a player needs to join into one word, which survives chats and shells unquoted.
//
// The word is "lanyard1." and then, in unpadded base64url, a JSON object followed by its CRC-32 (IEEE, big-endian).
// Unknown members of the object are ignored.
package invite

import (
	"encoding/base64"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"hash/crc32"
	"regexp"
	"strings"
	"unicode"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/servername"
)

const prefix = "lanyard1."

// anyVersion is long enough not to match the name of a file, such as lanyard1.exe.
var anyVersion = regexp.MustCompile(`^lanyard\d+\.[\w-]{8}`)

var errDamaged = errors.New("the invite is cut short or damaged; copy all of it again")

// Invite is as secret as its ticket.
type Invite struct {
	// Server is the relays' name, as HOST or HOST:PORT. It is required.
	Server string `json:"server"`
	// Fingerprint is that of the cluster's key. Without it the player does not encrypt.
	Fingerprint string `json:"fingerprint,omitempty"`
	Ticket      string `json:"ticket,omitempty"`
}

// Encode returns the word.
func (i Invite) Encode() string {
	object, _ := json.Marshal(i) // strings always can be
	return prefix + base64.RawURLEncoding.EncodeToString(binary.BigEndian.AppendUint32(object, crc32.ChecksumIEEE(object)))
}

// Is reports whether text is meant as an invite, be it a good one or not.
func Is(text string) bool { return anyVersion.MatchString(unwrap(text)) }

// Parse reads a word as people paste it, with line breaks in it or quotes around it. Its errors never hold the ticket.
func Parse(text string) (i Invite, _ error) {
	encoded, ours := strings.CutPrefix(unwrap(text), prefix)
	if !ours && Is(text) {
		return i, errors.New("the invite needs a later release of Lanyard")
	} else if !ours {
		return i, fmt.Errorf("that is no invite: one begins with %q", prefix)
	}
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	size := len(data) - crc32.Size
	if err != nil || size < 0 || crc32.ChecksumIEEE(data[:size]) != binary.BigEndian.Uint32(data[size:]) || json.Unmarshal(data[:size], &i) != nil {
		return Invite{}, errDamaged
	}
	if _, _, err = servername.Split(i.Server); err == nil && i.Fingerprint != "" {
		_, err = wire.ParseFingerprint(i.Fingerprint)
	}
	if err != nil {
		return Invite{}, fmt.Errorf("the invite was made wrongly: %w", err)
	}
	return i, nil
}

func unwrap(text string) string {
	text = strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || unicode.Is(unicode.Cf, r) {
			return -1
		}
		return r
	}, text)
	return strings.Trim(text, "\"'`<>“”‘’.,")
}
