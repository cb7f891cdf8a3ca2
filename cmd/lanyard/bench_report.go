package main

import (
	"encoding/json"
	"fmt"
	"os"
	"time"

	"github.com/lanyard-relay/lanyard/internal/load"
)

type benchReport struct {
	Players            int     `json:"players"`
	PlayersOnUDP       int     `json:"playersOnUdp"`
	JoinsPerSecond     float64 `json:"joinsPerSecond"`
	JoinTime           spread  `json:"joinTime"`
	DatagramsPerSecond float64 `json:"datagramsPerSecond"`
	Expected           int64   `json:"expected"` // counted for each reader
	Arrived            int64   `json:"arrived"`
	Delay              spread  `json:"delay"`

	wantedPerSecond float64
}

type spread struct {
	Median float64 `json:"medianMs"`
	P99    float64 `json:"p99Ms"`
}

func spreadOf(times *load.Histogram) spread {
	milliseconds := func(share float64) float64 { return float64(times.Quantile(share).Microseconds()) / 1000 }
	return spread{milliseconds(0.5), milliseconds(0.99)}
}

func (s spread) String() string {
	return fmt.Sprintf("median %.2f ms, 99 %% within %.2f ms", s.Median, s.P99)
}

func (b *bench) report(joining, sending time.Duration) benchReport {
	sent := b.datagrams.Sent.Load()
	return benchReport{
		Players: b.players, PlayersOnUDP: b.crowd.OnUDP(), JoinsPerSecond: float64(b.players) / joining.Seconds(), JoinTime: spreadOf(&b.joins),
		DatagramsPerSecond: float64(sent) / sending.Seconds(), wantedPerSecond: b.datagrams.Rate,
		Expected: sent * int64(b.crowd.Readers()), Arrived: b.datagrams.Delays.Count(), Delay: spreadOf(&b.datagrams.Delays),
	}
}

func (r benchReport) print(asJSON bool) error {
	if r.DatagramsPerSecond < 0.95*r.wantedPerSecond {
		fmt.Fprintf(os.Stderr, "lanyard: this machine could not send %.0f datagrams a second; share the load among several\n", r.wantedPerSecond)
	}
	if asJSON {
		return json.NewEncoder(os.Stdout).Encode(r)
	}
	_, err := fmt.Printf(`Players    %d, of whom %d on UDP
Joins      %.0f a second; %v
Datagrams  %.0f a second; %v
Lost       %d of %d
`, r.Players, r.PlayersOnUDP, r.JoinsPerSecond, r.JoinTime, r.DatagramsPerSecond, r.Delay, r.Expected-r.Arrived, r.Expected)
	return err
}
