package stream

import (
	"sync"

	"github.com/lanyard-relay/lanyard/api/wire"
)

// blockSize is also the most data in one segment or frame: large enough to make headers negligible, and
// small enough that a datagram never waits long behind one.
const blockSize = wire.MaxSegmentData

var blocks = sync.Pool{New: func() any { return new([blockSize]byte) }}

// buffer holds the bytes of a stream from offset start up to offset end. It holds no memory when empty.
type buffer struct {
	blocks     []*[blockSize]byte
	start, end uint64
}

func (b *buffer) len() int { return int(b.end - b.start) }

func (b *buffer) index(offset uint64) int { return int(offset/blockSize - b.start/blockSize) }

func (b *buffer) write(p []byte) {
	for len(p) > 0 {
		i := b.index(b.end)
		if i == len(b.blocks) {
			b.blocks = append(b.blocks, blocks.Get().(*[blockSize]byte))
		}
		n := copy(b.blocks[i][b.end%blockSize:], p)
		p, b.end = p[n:], b.end+uint64(n)
	}
}

// slice returns bytes from offset on, stopping at limit or at the end of a block. They are valid until discarded.
func (b *buffer) slice(offset, limit uint64) []byte {
	limit = min(limit, b.end, offset-offset%blockSize+blockSize)
	if offset >= limit {
		return nil
	}
	return b.blocks[b.index(offset)][offset%blockSize:][:limit-offset]
}

// discard frees the bytes before offset.
func (b *buffer) discard(offset uint64) {
	spent := b.index(offset)
	if offset == b.end {
		spent = len(b.blocks)
	}
	for i, block := range b.blocks[:spent] {
		blocks.Put(block)
		b.blocks[i] = nil
	}
	b.blocks, b.start = b.blocks[spent:], offset
}
