// Package tofurc reads the parts of an OpenTofu or Terraform CLI config that
// bear on credentials. Both read that file as HCL 1, which allows quoted keys
// and evaluates nothing.
package tofurc

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/hashicorp/hcl/hcl/ast"
	"github.com/hashicorp/hcl/hcl/parser"
	"github.com/hashicorp/hcl/hcl/token"

	"credd/internal/credential"
	"credd/internal/credfile/jsondoc"
)

// The parser recurses on brackets, and no recover catches a full stack.
const maxBrackets = 10_000

// A File is one CLI config, in HCL or JSON.
type File struct {
	Credentials []Credentials
	Helpers     []string // the labels of credentials_helper blocks
	OCIHosts    []string // the labels of oci_credentials blocks
	OCIDefault  bool     // there is an oci_default_credentials block
	Blocks      []Block  // nil for JSON
}

// Credentials is one credentials block.
type Credentials struct {
	Host  string
	Token credential.Secret // unset if the block has no token that is a string
	Line  int
	// HasMore is set if the block has any other value, such as an older token.
	HasMore bool
}

// A Block is where a top-level credentials or credentials_helper block stands.
type Block struct {
	Type, Label   string
	Line, EndLine int
}

// Parse reads a CLI config. Its error holds nothing of the text.
func Parse(src []byte) (File, error) {
	if isJSON(src) {
		return parseJSON(src)
	}
	f, _, err := parseHCL(src)
	return f, err
}

func isJSON(src []byte) bool { return bytes.HasPrefix(bytes.TrimSpace(src), []byte("{")) }

func labelled(kind string) bool {
	return kind == "credentials" || kind == "credentials_helper" || kind == "oci_credentials"
}

func (f *File) add(kind, label string, token credential.Secret, line, values int) {
	switch kind {
	case "credentials":
		f.Credentials = append(f.Credentials, Credentials{label, token, line, values > 1})
	case "credentials_helper":
		f.Helpers = append(f.Helpers, label)
	case "oci_credentials":
		f.OCIHosts = append(f.OCIHosts, label)
	}
}

func parseJSON(src []byte) (File, error) {
	var f File
	kinds, err := jsondoc.Members(src)
	if err != nil {
		return File{}, err
	}
	for _, kind := range kinds {
		f.OCIDefault = f.OCIDefault || kind.Name == "oci_default_credentials"
		if !labelled(kind.Name) {
			continue
		}
		blocks, err := kind.Members()
		if err != nil {
			return File{}, err
		}
		for _, block := range blocks {
			var (
				body  struct{ Token *string }
				token credential.Secret
			)
			if json.Unmarshal(block.Value, &body) == nil && body.Token != nil {
				token = credential.NewSecret(*body.Token)
			}
			values, _ := block.Members() // what is not an object has none
			f.add(kind.Name, block.Name, token, block.Line, len(values))
		}
	}
	return f, nil
}

// parseHCL also returns the item that each of the file's Credentials is from.
func parseHCL(src []byte) (f File, items []*ast.ObjectItem, err error) {
	if bytes.Count(src, []byte("{"))+bytes.Count(src, []byte("[")) > maxBrackets {
		return File{}, nil, errors.New("there are more than 10,000 brackets")
	}
	add := func(kind, label string, item *ast.ObjectItem) {
		values := valuesIn(item.Val)
		f.add(kind, label, tokenAmong(values), item.Pos().Line, len(values))
		if kind == "credentials" {
			items = append(items, item)
		}
	}
	line := 1
	invalid := func() error { return fmt.Errorf("line %d is not valid", line) }
	defer func() {
		if recover() != nil { // how HCL 1 reports a bad escape, with the text in it
			f, items, err = File{}, nil, invalid()
		}
	}()
	root, err := parser.ParseDontErrorOnDuplicateKeys(src)
	if err != nil {
		if at, ok := errors.AsType[*parser.PosError](err); ok {
			line = max(at.Pos.Line, 1)
		}
		return File{}, nil, invalid()
	}
	for _, item := range root.Node.(*ast.ObjectList).Items {
		line = item.Pos().Line
		kind := strings.ToLower(key(item, 0))
		body, isBlock := item.Val.(*ast.ObjectType)
		switch {
		case kind == "oci_default_credentials":
			f.OCIDefault = true
		case !labelled(kind):
		case !isBlock || len(item.Keys) > 2:
			return File{}, nil, invalid()
		case len(item.Keys) == 1: // the labels are inside, as in JSON
			for _, inner := range body.List.Items {
				add(kind, key(inner, 0), inner)
			}
		default:
			add(kind, key(item, 1), item)
			if kind != "oci_credentials" {
				f.Blocks = append(f.Blocks, Block{kind, key(item, 1), line, body.Rbrace.Line})
			}
		}
	}
	return f, items, nil
}

func key(item *ast.ObjectItem, i int) string { return item.Keys[i].Token.Value().(string) }

func valuesIn(body ast.Node) []*ast.ObjectItem {
	if object, ok := body.(*ast.ObjectType); ok {
		return object.List.Items
	}
	return nil
}

func tokenAmong(values []*ast.ObjectItem) (found credential.Secret) {
	for _, item := range values {
		value, ok := item.Val.(*ast.LiteralType)
		if ok && key(item, 0) == "token" && (value.Token.Type == token.STRING || value.Token.Type == token.HEREDOC) {
			found = credential.NewSecret(value.Token.Value().(string))
		}
	}
	return found
}
