package userfile

import (
	"bytes"
	"cmp"
	"slices"
)

// A Span is the bytes of a text from Start up to End.
type Span struct{ Start, End int }

// Cut returns text without the spans. A line of which only blanks would be
// left goes whole, and every other byte stays.
func Cut(text []byte, spans []Span) []byte {
	var kept []byte
	next := 0
	for _, span := range joinNeighbours(text, spans) {
		before := bytes.TrimRight(text[:span.Start], " \t")
		after := bytes.TrimLeft(text[span.End:], " \t\r")
		startsLine := len(before) == 0 || before[len(before)-1] == '\n'
		endsLine := len(after) == 0 || after[0] == '\n'
		if startsLine && endsLine {
			span = Span{len(before), min(len(text)-len(after)+1, len(text))}
		}
		kept = append(kept, text[next:max(span.Start, next)]...)
		next = span.End
	}
	return append(kept, text[next:]...)
}

// joinNeighbours sorts spans, and joins those with only blanks between them.
func joinNeighbours(text []byte, spans []Span) []Span {
	byStart := func(a, b Span) int { return cmp.Compare(a.Start, b.Start) }
	var joined []Span
	for _, span := range slices.SortedFunc(slices.Values(spans), byStart) {
		last := len(joined) - 1
		if last >= 0 && len(bytes.Trim(text[joined[last].End:span.Start], " \t")) == 0 {
			joined[last].End = span.End
		} else {
			joined = append(joined, span)
		}
	}
	return joined
}
