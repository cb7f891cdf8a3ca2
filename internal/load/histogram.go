// Package load makes joins and datagrams at a steady rate, and times them. It is behind both `lanyard bench` and `make bench`.
package load

import (
	"math"
	"sync/atomic"
	"time"
)

// Each bucket is 1 % wider than the last, from a microsecond up to several minutes.
const (
	bucketRatio = 1.01
	buckets     = 2000
)

// Histogram counts times. It is safe for concurrent use.
type Histogram struct {
	total  atomic.Int64
	counts [buckets]atomic.Int64
}

// Add counts one.
func (h *Histogram) Add(d time.Duration) {
	bucket := math.Round(math.Log(max(float64(d)/float64(time.Microsecond), 1)) / math.Log(bucketRatio))
	h.counts[min(int(bucket), buckets-1)].Add(1)
	h.total.Add(1)
}

// Count is how many were added.
func (h *Histogram) Count() int64 { return h.total.Load() }

// Quantile returns the time that the given share of all do not exceed, or zero if there are none.
func (h *Histogram) Quantile(share float64) time.Duration {
	rank := int64(math.Ceil(share * float64(h.Count())))
	for i := 0; i < buckets && rank > 0; i++ {
		if rank -= h.counts[i].Load(); rank <= 0 {
			return time.Duration(math.Pow(bucketRatio, float64(i)) * float64(time.Microsecond))
		}
	}
	return 0
}
