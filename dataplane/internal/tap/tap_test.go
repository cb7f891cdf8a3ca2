package tap

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/lanyard-relay/lanyard/api/wire"
	"github.com/lanyard-relay/lanyard/internal/clusterv1"
)

func TestAStalledReaderHoldsUpNobodyAndIsToldWhatItMissed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var taps Taps
		var got, missed int
		ctx, stop := context.WithCancel(t.Context())
		stalled := make(chan struct{})
		go func() {
			_ = taps.Listen(ctx, [16]byte{1}, func(batch *clusterv1.CaptureResponse) error {
				<-stalled
				got, missed = got+len(batch.Packets), missed+int(batch.Missed)
				return nil
			})
		}()
		synctest.Wait()
		for i := range 400 {
			taps.Copy([16]byte{byte(i % 2)}, 1, wire.Datagram{Payload: make([]byte, 60000)})
		}
		close(stalled)
		synctest.Wait()
		if want := bufferBytes/60000 + 1; got != want || missed != 200-want {
			t.Errorf("got %d and missed %d of 200, want to get %d", got, missed, want)
		}
		stop()
		if synctest.Wait(); taps.On() {
			t.Error("the tap is still open")
		}
	})
}
