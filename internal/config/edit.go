package config

import (
	"bytes"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"credd/internal/credential"
	"credd/internal/credfile/hclfile"
	"credd/internal/rule"
	"credd/internal/userfile"
)

// A NewRule is a rule that credd writes into a config.
type NewRule struct {
	Pattern  string
	Path     rule.Template       // rule.Literal gives one that has no variables
	Clients  []credential.Client // nil leaves the key out
	Vault    string              // empty for the default
	Writable bool
}

// AddRules returns a config file with rules added at its end, in the file's own
// line endings. The bytes that were there stay as they were, except that a file
// in UTF-16 becomes UTF-8. The name is for errors.
//
// The result is valid HCL. Only [Source.Parse] can say that no two rules tie.
func AddRules(name string, file []byte, rules ...NewRule) ([]byte, error) {
	if len(rules) == 0 {
		return file, nil
	}
	text, err := userfile.Decode(file)
	if err != nil {
		return nil, err
	}
	if _, diags := hclfile.Parse(text, name); diags.HasErrors() {
		return nil, describe(diags[:1])
	}
	if !bytes.HasSuffix(file, text) {
		file = text
	}

	// hclwrite would reformat the user's blocks, so it is given only the new ones.
	added := slices.Concat(blankLineAfter(text), FormatRules(rules...))
	if bytes.Contains(text, []byte("\r\n")) {
		added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
	}
	return slices.Concat(file, added), nil
}

// blankLineAfter returns what text lacks in order to end in a blank line.
func blankLineAfter(text []byte) []byte {
	text = bytes.ReplaceAll(text, []byte("\r\n"), []byte("\n"))
	switch {
	case len(text) == 0, bytes.HasSuffix(text, []byte("\n\n")):
		return nil
	case bytes.HasSuffix(text, []byte("\n")):
		return []byte("\n")
	}
	return []byte("\n\n")
}

// FormatRules returns rules as blocks of a config.
func FormatRules(rules ...NewRule) []byte {
	var blocks []*hclwrite.Block
	for _, r := range rules {
		blocks = append(blocks, r.block())
	}
	return formatBlocks(blocks)
}

// formatBlocks puts a blank line between blocks.
func formatBlocks(blocks []*hclwrite.Block) []byte {
	file := hclwrite.NewEmptyFile()
	for i, block := range blocks {
		if i > 0 {
			file.Body().AppendNewline()
		}
		file.Body().AppendBlock(block)
	}
	return file.Bytes()
}

func (r NewRule) block() *hclwrite.Block {
	block := hclwrite.NewBlock("rule", []string{r.Pattern})
	body := block.Body()
	if len(r.Clients) > 0 {
		var names []cty.Value
		for _, client := range r.Clients {
			names = append(names, cty.StringVal(string(client)))
		}
		body.SetAttributeValue("clients", cty.ListVal(names))
	}
	setText(body, "vault", r.Vault)
	body.SetAttributeRaw("path", templateTokens(r.Path))
	if r.Writable {
		body.SetAttributeValue("writable", cty.True)
	}
	return block
}

// setText sets a key, unless its value is empty.
func setText(body *hclwrite.Body, key, value string) {
	if value != "" {
		body.SetAttributeValue(key, cty.StringVal(value))
	}
}

// templateTokens returns a string in which only the variables of t are filled in.
func templateTokens(t rule.Template) hclwrite.Tokens {
	var text strings.Builder
	for i, piece := range t {
		quoted := hclfile.Quote(piece.Text)
		switch {
		case piece.Var != "":
			text.WriteString("${" + piece.Var + "}")
		case i < len(t)-1 && strings.HasSuffix(piece.Text, "$"):
			// Left bare, the final $ would escape the variable that follows.
			text.WriteString("${" + quoted + "}")
		default:
			text.WriteString(quoted[1 : len(quoted)-1])
		}
	}
	return hclwrite.Tokens{
		{Type: hclsyntax.TokenOQuote, Bytes: []byte(`"`)},
		{Type: hclsyntax.TokenQuotedLit, Bytes: []byte(text.String())},
		{Type: hclsyntax.TokenCQuote, Bytes: []byte(`"`)},
	}
}
