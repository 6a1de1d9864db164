// Package tofurc reads the parts of an OpenTofu or Terraform CLI config that
// bear on credentials.
package tofurc

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	hcljson "github.com/hashicorp/hcl/v2/json"
	"github.com/zclconf/go-cty/cty"

	"credd/internal/credential"
	"credd/internal/hclfile"
	"credd/internal/jsondoc"
)

// A File is one CLI config, in HCL or JSON.
type File struct {
	Credentials []Credentials
	Helpers     []string // the labels of credentials_helper blocks
	OCIHosts    []string // the labels of oci_credentials blocks
	OCIDefault  bool     // there is an oci_default_credentials block
}

// Credentials is one credentials block.
type Credentials struct {
	Host  string
	Token credential.Secret // unset if the block has no token that is a plain string
	Line  int
}

var schema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "credentials", LabelNames: []string{"host"}},
	{Type: "credentials_helper", LabelNames: []string{"name"}},
	{Type: "oci_credentials", LabelNames: []string{"host"}},
	{Type: "oci_default_credentials"},
}}

// Parse reads a CLI config. Its error is a line number and nothing of the text.
func Parse(src []byte) (File, error) {
	body, err := parseBody(src)
	if err != nil {
		return File{}, err
	}
	content, _, diags := body.PartialContent(schema)
	// `tofu logout` leaves "credentials": {} behind, which HCL takes for a mistake.
	diags = slices.DeleteFunc(diags, func(d *hcl.Diagnostic) bool { return d.Summary == "Missing block label" })
	if diags.HasErrors() {
		return File{}, lineOf(diags)
	}
	var f File
	for _, block := range content.Blocks {
		switch block.Type {
		case "credentials":
			f.Credentials = append(f.Credentials, Credentials{block.Labels[0], token(block.Body), block.DefRange.Start.Line})
		case "credentials_helper":
			f.Helpers = append(f.Helpers, block.Labels[0])
		case "oci_credentials":
			f.OCIHosts = append(f.OCIHosts, block.Labels[0])
		case "oci_default_credentials":
			f.OCIDefault = true
		}
	}
	return f, nil
}

func parseBody(src []byte) (hcl.Body, error) {
	if !bytes.HasPrefix(bytes.TrimSpace(src), []byte("{")) {
		body, diags := hclfile.Parse(src, "")
		if diags.HasErrors() {
			return nil, lineOf(diags)
		}
		return body, nil
	}
	if err := jsondoc.Check(src); err != nil { // HCL's parser does not bound the nesting
		return nil, err
	}
	file, diags := hcljson.Parse(src, "")
	if diags.HasErrors() {
		return nil, lineOf(diags)
	}
	return file.Body, nil
}

func token(body hcl.Body) credential.Secret {
	content, _, _ := body.PartialContent(&hcl.BodySchema{Attributes: []hcl.AttributeSchema{{Name: "token"}}})
	attr, ok := content.Attributes["token"]
	if !ok || computed(attr.Expr) {
		return credential.Secret{}
	}
	// The diagnostics may quote the token, so they go no further than this.
	value, diags := attr.Expr.Value(nil)
	if diags.HasErrors() || value.Type() != cty.String || value.IsNull() {
		return credential.Secret{}
	}
	return credential.NewSecret(value.AsString())
}

// computed reports whether expr is more than plain text. tofu evaluates nothing
// in this file, and a short expression can take hours.
func computed(expr hcl.Expression) bool {
	switch e := expr.(type) {
	case *hclsyntax.TemplateExpr:
		return slices.ContainsFunc(e.Parts, func(part hclsyntax.Expression) bool { return computed(part) })
	case *hclsyntax.LiteralValueExpr:
		return e.Val.Type() != cty.String
	case hclsyntax.Expression:
		return true
	}
	return false // JSON
}

func lineOf(diags hcl.Diagnostics) error {
	line := 1
	if at := diags[0].Subject; at != nil {
		line = at.Start.Line
	}
	return fmt.Errorf("line %d is not valid", line)
}
