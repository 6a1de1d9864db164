package config

import (
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"credd/internal/credential"
	"credd/internal/credfile/hclfile"
	"credd/internal/rule"
)

// A NewRule is a rule that credd writes into a config.
type NewRule struct {
	Pattern  string
	Path     rule.Template       // rule.Literal gives one that has no variables
	Clients  []credential.Client // nil leaves the key out
	Vault    string              // empty for the default
	Writable bool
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
