package tofurc

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/scanner"
	"github.com/hashicorp/hcl/hcl/token"

	"credd/internal/userfile"
)

// Without returns a CLI config less the [File.Credentials] at these indexes.
// Every byte outside those blocks stays, and so do the comments inside them, which
// may hold another token.
func Without(src []byte, gone []int) ([]byte, error) {
	if isJSON(src) {
		return userfile.CutMembers(src, func(name string) bool { return name == "credentials" }, gone)
	}
	_, items, err := parseHCL(src)
	if err != nil {
		return nil, err
	}
	offset := offsetsIn(src)
	var spans []userfile.Span
	for _, i := range gone {
		body, isBlock := items[i].Val.(*ast.ObjectType)
		if !isBlock {
			return nil, fmt.Errorf("line %d is not a block", items[i].Pos().Line)
		}
		end := offset(body.Rbrace.Offset) + 1
		rest := bytes.TrimLeft(src[end:], " \t")
		if bytes.HasPrefix(rest, []byte(",")) {
			end = len(src) - len(rest) + 1
		}
		spans = append(spans, aroundComments(src, offset(items[i].Pos().Offset), end)...)
	}
	return userfile.Cut(src, spans), nil
}

// aroundComments returns the spans from start to end that are not comments.
func aroundComments(src []byte, start, end int) []userfile.Span {
	var spans []userfile.Span
	words := scanner.New(src[start:end])
	words.Error = func(token.Pos, string) {} // the parser has passed this text
	inComment := true
	for word := words.Scan(); word.Type != token.EOF; word = words.Scan() {
		at := start + word.Pos.Offset
		switch {
		case word.Type == token.COMMENT:
		case inComment:
			spans = append(spans, userfile.Span{Start: at, End: at + len(word.Text)})
		default:
			spans[len(spans)-1].End = at + len(word.Text)
		}
		inComment = word.Type == token.COMMENT
	}
	return spans
}

// offsetsIn returns a function that takes the parser's offsets to those of src.
// They differ because the parser drops the CR of each CRLF before it starts.
func offsetsIn(src []byte) func(int) int {
	var dropped []int // in the parser's offsets
	for i := range src {
		if bytes.HasPrefix(src[i:], []byte("\r\n")) {
			dropped = append(dropped, i-len(dropped))
		}
	}
	return func(offset int) int {
		before, _ := slices.BinarySearch(dropped, offset)
		return offset + before
	}
}
