package source

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"credd/internal/credential"
	"credd/internal/credfile/hclfile"
)

// A call is a module block, or an entry of required_providers.
type call struct {
	name            string // such as module.vpc
	isProvider      bool
	source, version hcl.Expression // nil if absent
}

// override applies the block of the same name in an override file.
func (c *call) override(by call) {
	if by.source != nil {
		c.source = by.source
	}
	if by.version != nil {
		c.version = by.version
	}
}

// parseHCL returns the body of a file in either syntax, or else what is wrong with it.
func parseHCL(text []byte, name string) (body hcl.Body, fault Source, line int) {
	if path.Ext(name) != ".json" {
		native, diagnostics := hclfile.Parse(text, name)
		switch {
		case hclfile.IsPastLimit(diagnostics):
			return nil, skipped("the file was not read: " + strings.ToLower(diagnostics[0].Summary)), lineOf(diagnostics)
		case diagnostics.HasErrors():
			return nil, unparsable("HCL"), lineOf(diagnostics)
		}
		return native, Source{}, 0
	}
	// HCL's own parser would recurse without limit, and this one does not.
	err := json.Unmarshal(text, new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return nil, unparsable("JSON"), 1 + bytes.Count(text[:syntax.Offset], []byte("\n"))
	}
	file, diagnostics := hcljson.Parse(text, name)
	if diagnostics.HasErrors() {
		return nil, unparsable("JSON"), lineOf(diagnostics)
	}
	return file.Body, Source{}, 0
}

// readHCL returns the body of a file, which is empty if it has reported why not.
func (f *finder) readHCL(file string) hcl.Body {
	text, ok := f.read(file, credential.Tofu)
	if !ok {
		return hcl.EmptyBody()
	}
	body, fault, line := parseHCL(text, file)
	if body == nil {
		f.add(fault.written("", credential.Tofu), file, line)
		return hcl.EmptyBody()
	}
	return body
}

// readShared is readHCL for a file that many folders may need.
func (f *finder) readShared(file string) hcl.Body {
	if f.shared[file] == nil {
		f.shared[file] = f.readHCL(file)
	}
	return f.shared[file]
}

func lineOf(diagnostics hcl.Diagnostics) int {
	if at := diagnostics[0].Subject; at != nil {
		return at.Start.Line
	}
	return 0
}

// blocks ignores what is wrong with the rest of a body, which is tofu's to report.
func blocks(body hcl.Body, kind string, labels ...string) hcl.Blocks {
	content, _, _ := body.PartialContent(&hcl.BodySchema{
		Blocks: []hcl.BlockHeaderSchema{{Type: kind, LabelNames: labels}},
	})
	return content.Blocks
}

func attribute(body hcl.Body, name string) hcl.Expression {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: name}}})
	if found := content.Attributes[name]; found != nil {
		return found.Expr
	}
	return nil
}

func moduleCalls(body hcl.Body) []call {
	var calls []call
	for _, settings := range blocks(body, "terraform") {
		for _, required := range blocks(settings.Body, "required_providers") {
			calls = append(calls, providerCalls(required.Body)...)
		}
	}
	for _, module := range blocks(body, "module", "name") {
		calls = append(calls, call{
			name:   "module." + module.Labels[0],
			source: attribute(module.Body, "source"), version: attribute(module.Body, "version"),
		})
	}
	return calls
}

func providerCalls(required hcl.Body) []call {
	entries, _ := required.JustAttributes()
	inOrder := slices.SortedFunc(maps.Values(entries), func(a, b *hcl.Attribute) int {
		return cmp.Compare(a.Range.Start.Byte, b.Range.Start.Byte)
	})
	var calls []call
	for _, entry := range inOrder {
		c := call{name: "provider." + entry.Name, isProvider: true}
		pairs, _ := hcl.ExprMap(entry.Expr) // an entry that is only a version has none
		for _, pair := range pairs {
			key, _ := literal(pair.Key)
			switch cmp.Or(key, hcl.ExprAsKeyword(pair.Key)) {
			case "source":
				c.source = pair.Value
			case "version":
				c.version = pair.Value
			}
		}
		calls = append(calls, c)
	}
	return calls
}

// literal returns the value of a plain string. It evaluates nothing else, since
// a few nested loops would never end.
func literal(expression hcl.Expression) (text string, ok bool) {
	switch e := expression.(type) {
	case nil:
		return "", false
	case *hclsyntax.ObjectConsKeyExpr:
		return literal(e.Wrapped)
	case *hclsyntax.ParenthesesExpr:
		return literal(e.Expression)
	case *hclsyntax.TemplateExpr:
		for _, part := range e.Parts {
			if text, isValue := part.(*hclsyntax.LiteralValueExpr); !isValue || text.Val.Type() != cty.String {
				return "", false
			}
		}
	case *hclsyntax.LiteralValueExpr:
	case hclsyntax.Expression:
		return "", false
	}
	// Without a context, a JSON string is taken as it stands.
	value, diagnostics := expression.Value(nil)
	if diagnostics.HasErrors() || value.IsNull() || value.Type() != cty.String {
		return "", false
	}
	if strings.Contains(value.AsString(), "${") {
		return "", false
	}
	return value.AsString(), true
}
