package failure

import (
	"strconv"
	"strings"
	"unicode"
)

// Printable escapes whatever in text could steer a terminal or hide other text.
func Printable(text string) string {
	var out strings.Builder
	for _, r := range text {
		if unicode.IsPrint(r) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		}
	}
	return out.String()
}
