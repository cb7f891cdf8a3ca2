package cli

import (
	"strconv"
	"strings"
)

// Printable escapes whatever a terminal would act on rather than show, line breaks and tabs included.
func Printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsGraphic(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return b.String()
}
