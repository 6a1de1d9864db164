// Package hclfile parses and quotes HCL.
package hclfile

import (
	"bytes"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"
)

// HCL's parser recurses on brackets and operators, and a megabyte of either
// overflows the stack, which no recover can catch. A number with a long exponent
// takes hours to turn into text.
const (
	maxDepth     = 64
	maxOperators = 1000 // in one expression and those around it
	maxExponent  = 4    // digits
)

// Parse returns the body of an HCL file.
func Parse(src []byte, filename string) (*hclsyntax.Body, hcl.Diagnostics) {
	tokens, diags := hclsyntax.LexConfig(src, filename, hcl.InitialPos)
	if !diags.HasErrors() {
		diags = checkLimits(tokens)
	}
	if diags.HasErrors() {
		return nil, diags
	}
	file, diags := hclsyntax.ParseConfig(src, filename, hcl.InitialPos)
	if diags.HasErrors() {
		return nil, diags
	}
	return file.Body.(*hclsyntax.Body), nil
}

// pastLimit marks a diagnostic as one of checkLimits.
type pastLimit struct{}

// IsPastLimit reports whether [Parse] refused a file that may be valid HCL.
func IsPastLimit(diags hcl.Diagnostics) bool { return len(diags) > 0 && diags[0].Extra == pastLimit{} }

func checkLimits(tokens hclsyntax.Tokens) hcl.Diagnostics {
	refuse := func(at hcl.Range, summary, detail string) hcl.Diagnostics {
		return hcl.Diagnostics{{
			Severity: hcl.DiagError, Summary: summary, Detail: detail, Subject: &at, Extra: pastLimit{},
		}}
	}
	operators := 0
	outside := []int{0} // for the file and each open bracket, the operators before it
	for _, token := range tokens {
		switch token.Type {
		case hclsyntax.TokenOBrace, hclsyntax.TokenOBrack, hclsyntax.TokenOParen, hclsyntax.TokenTemplateInterp:
			outside = append(outside, operators)
		case hclsyntax.TokenTemplateControl: // what follows it is nested, up to its endif or endfor
			operators++
			outside = append(outside, operators)
		case hclsyntax.TokenCBrace, hclsyntax.TokenCBrack, hclsyntax.TokenCParen, hclsyntax.TokenTemplateSeqEnd:
			operators, outside = outside[len(outside)-1], outside[:max(len(outside)-1, 1)]
		case hclsyntax.TokenComma, hclsyntax.TokenEqual: // another expression starts
			operators = outside[len(outside)-1]
		case hclsyntax.TokenBang, hclsyntax.TokenMinus, hclsyntax.TokenQuestion, hclsyntax.TokenStar:
			operators++
		case hclsyntax.TokenNumberLit:
			_, exponent, _ := bytes.Cut(bytes.ToLower(token.Bytes), []byte("e"))
			if len(bytes.TrimLeft(exponent, "+-0")) > maxExponent {
				return refuse(token.Range, "Number out of range", "An exponent may have 4 digits.")
			}
		}
		if len(outside) > maxDepth+1 || operators > maxOperators {
			return refuse(token.Range, "Nested too deeply", "Check for brackets that are never closed.")
		}
	}
	return nil
}

// Quote returns s as an HCL string in which nothing is interpolated.
func Quote(s string) string {
	return string(hclwrite.TokensForValue(cty.StringVal(s)).Bytes())
}
