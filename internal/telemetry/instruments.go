package telemetry

import (
	"context"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"
)

// Report gives one of a metric's values, with its labels as names and values in turn.
type Report func(value int64, labels ...string)

// Counter exports a total that the program keeps anyway. Nothing is spent on it between collections.
// Values with the same labels add up, as those of several relays in one process do.
func (t *Telemetry) Counter(name, unit, help string, read func(Report)) {
	must(t.Meter.Int64ObservableCounter(name, metric.WithUnit(unit), metric.WithDescription(help))).observe(t, read)
}

// Level is like Counter, for a number that also falls.
func (t *Telemetry) Level(name, help string, read func(Report)) {
	must(t.Meter.Int64ObservableUpDownCounter(name, metric.WithDescription(help))).observe(t, read)
}

// Up exports 1 while a link works, and 0 while it does not.
func (t *Telemetry) Up(name, help string, works func() bool) {
	must(t.Meter.Int64ObservableGauge(name, metric.WithDescription(help))).observe(t, func(report Report) {
		if works() {
			report(1)
		} else {
			report(0)
		}
	})
}

type observable struct{ metric.Int64Observable }

// must panics at a malformed name, which is a constant of the program's.
func must(instrument metric.Int64Observable, err error) observable {
	if err != nil {
		panic(err)
	}
	return observable{instrument}
}

func (o observable) observe(t *Telemetry, read func(Report)) {
	_, err := t.Meter.RegisterCallback(func(_ context.Context, observer metric.Observer) error {
		read(func(value int64, labels ...string) {
			var attributes []attribute.KeyValue
			for i := 0; i < len(labels); i += 2 {
				attributes = append(attributes, attribute.String(labels[i], labels[i+1]))
			}
			observer.ObserveInt64(o.Int64Observable, value, metric.WithAttributes(attributes...))
		})
		return nil
	}, o.Int64Observable)
	if err != nil {
		panic(err)
	}
}
