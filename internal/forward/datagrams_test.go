package forward

import (
	"errors"
	"io"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
)

func TestSourcesThatHaveFallenSilentMakeRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var opened int
		var drops []error
		guests := &Datagrams[string]{
			Most: 2, Pause: 10 * time.Second, Timeout: time.Minute,
			Open: func() (net.Conn, error) {
				opened++
				near, far := net.Pipe()
				go func() { _, _ = io.Copy(far, far) }()
				return near, nil
			},
			Reply:   func(string, []byte) {},
			Dropped: func(cause error) { drops = append(drops, cause) },
		}
		defer guests.Close()
		for _, source := range []string{"player", "query", "too soon", "player", "in time", "player"} {
			guests.Send(source, []byte("hello"))
			time.Sleep(4 * time.Second)
		}
		if opened != 3 || !slices.EqualFunc(drops, []error{ErrFull}, errors.Is) {
			t.Errorf("%d sockets were opened, with the drops %v", opened, drops)
		}
	})
}
