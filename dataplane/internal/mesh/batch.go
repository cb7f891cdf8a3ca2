package mesh

import (
	"encoding/binary"
	"errors"
	"iter"
	"time"

	"github.com/lanyard-relay/lanyard/internal/cursor"
)

// A NATS message is a header and then records, all big-endian:
//
//	header  u8 format, u64 sending relay, u64 nanoseconds since it started
//	record  u8 kind, u32 length, body
const (
	format     = 1
	recordHead = 5
)

var (
	be = binary.BigEndian

	errBadBatch = errors.New("not a batch in a known format")
)

type header struct {
	from RelayID
	sent time.Duration
}

func (h header) appendTo(b []byte) []byte {
	return be.AppendUint64(be.AppendUint64(append(b, format), uint64(h.from)), uint64(h.sent))
}

func appendRecord(b []byte, kind Kind, head, payload []byte) []byte {
	b = be.AppendUint32(append(b, byte(kind)), uint32(len(head)+len(payload)))
	return append(append(b, head...), payload...)
}

// parseBatch yields a message's records, up to one that is cut off.
func parseBatch(message []byte) (header, iter.Seq2[Kind, []byte], error) {
	c := cursor.New(message)
	version, h := c.U8(), header{from: RelayID(c.U64()), sent: time.Duration(c.U64())}
	if c.Short() || version != format {
		return header{}, nil, errBadBatch
	}
	return h, func(yield func(Kind, []byte) bool) {
		for c.Len() > 0 {
			kind, body := Kind(c.U8()), c.Bytes(int(c.U32()))
			if c.Short() || !yield(kind, body) {
				return
			}
		}
	}, nil
}
