package client

import (
	"bytes"
	"encoding/binary"
	"time"

	"github.com/lanyard-relay/lanyard/api/wire"
)

const (
	// maxQueueBytes holds a burst of 1,000 datagrams of Ethernet's full size, with room to spare.
	maxQueueBytes = 2 << 20
	// recordOverhead is a time, a frame's length and type, and a Datagram's fields.
	recordOverhead = 8 + 3 + 10
)

// epoch lets a queue store a time as one monotonic number.
var epoch = time.Now()

// A datagramQueue holds datagrams up to maxQueueBytes, and sheds the oldest beyond that. It takes no memory
// until it is used, and does not allocate for each datagram.
type datagramQueue struct {
	records bytes.Buffer // each is the time of its push in 8 bytes, and then a frame
}

func (q *datagramQueue) empty() bool { return q.records.Len() == 0 }

// push copies d into the queue, and returns how many older datagrams made way for it.
func (q *datagramQueue) push(d wire.Datagram) (shed uint64) {
	q.records.Grow(recordOverhead + len(d.Payload))
	record := binary.BigEndian.AppendUint64(q.records.AvailableBuffer(), uint64(time.Since(epoch)))
	q.records.Write(wire.AppendFrame(record, d))
	for q.records.Len() > maxQueueBytes {
		q.pop()
		shed++
	}
	return shed
}

// pop takes the oldest datagram of a queue that is not empty. Its payload is valid until the next push.
func (q *datagramQueue) pop() (d wire.Datagram, age time.Duration) {
	pushed := time.Duration(binary.BigEndian.Uint64(q.records.Next(8)))
	frame := q.records.Next(int(binary.BigEndian.Uint16(q.records.Next(2))))
	d, _ = wire.ParseDatagram(frame[1:]) // push encoded it
	return d, time.Since(epoch) - pushed
}
