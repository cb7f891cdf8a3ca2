// Package search is what the API's search fields mean, at the control plane and at the relays.
package search

import (
	"slices"
	"strings"
)

// For returns a test of whether any of an item's fields holds the text, in any letter case.
func For(text string) func(fields ...string) bool {
	text = strings.ToUpper(strings.TrimSpace(text))
	return func(fields ...string) bool {
		return text == "" || slices.ContainsFunc(fields, func(field string) bool { return strings.Contains(strings.ToUpper(field), text) })
	}
}
