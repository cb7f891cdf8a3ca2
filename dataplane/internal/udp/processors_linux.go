package udp

import (
	"runtime"
	"sync"
)

var processors sync.Mutex

// holdProcessor gives Go's scheduler one more processor, until release is called. A goroutine that blocks in a system
// call keeps its own. With none to spare, all else would wait for the runtime to notice, and take it back for each packet.
func holdProcessor() (release func()) {
	add := func(n int) {
		processors.Lock()
		defer processors.Unlock()
		runtime.GOMAXPROCS(runtime.GOMAXPROCS(0) + n)
	}
	add(1)
	return func() { add(-1) }
}
