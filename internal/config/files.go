package config

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/hashicorp/hcl/v2"

	"credd/internal/credfile/hclfile"
	"credd/internal/failure"
	"credd/internal/userfile"
)

const maxIncludes = 100

// namedVault is the type that a vault block is given if it has a label, since a
// schema has no labels that are optional.
const namedVault = "named vault"

var authHeader = hcl.BlockHeaderSchema{Type: "auth", LabelNames: []string{"method"}}

var fileSchema = &hcl.BodySchema{
	Attributes: []hcl.AttributeSchema{{Name: "include"}, {Name: "include_rules"}},
	Blocks: []hcl.BlockHeaderSchema{
		{Type: "vault"},
		{Type: namedVault, LabelNames: []string{"name"}},
		authHeader,
		{Type: "cache"},
		{Type: "socket"},
		{Type: "rule", LabelNames: []string{"pattern"}},
		{Type: "ssh_key", LabelNames: []string{"name"}},
		{Type: "aws_profile", LabelNames: []string{"name"}},
	},
}

// file returns the blocks of one file, and its keys, all of which include others.
func (d *decoder) file(name string, text []byte) (hcl.Blocks, hcl.Attributes, error) {
	if err := userfile.CheckLineEnds(text); err != nil {
		return nil, nil, failure.Fault.Failf("%s:1: %v", name, err).WithHint("save it with LF or CRLF line ends")
	}
	body, diags := hclfile.Parse(text, name)
	if diags.HasErrors() {
		return nil, nil, describe(diags[:1]) // the rest are usually its echoes
	}
	for _, b := range body.Blocks {
		if b.Type == "vault" && len(b.Labels) > 0 {
			b.Type = namedVault
		}
	}
	content, diags := body.Content(fileSchema)
	d.diags = append(d.diags, diags...)
	return content.Blocks, content.Attributes, nil
}

// files returns the blocks of the config file and of those that it includes,
// which it notes in c.
func (d *decoder) files(name string, text []byte, c *Config) (own, included hcl.Blocks, err error) {
	own, keys, err := d.file(name, text)
	if err != nil {
		return nil, nil, err
	}
	digest := sha256.New()
	digest.Write(text)
	c.hasInclude = len(keys) > 0
	// In this order, so that a file which both keys match may hold only rules.
	for _, include := range []*hcl.Attribute{keys["include_rules"], keys["include"]} {
		for _, path := range d.includedFiles(name, include) {
			if slices.Contains(c.Includes, path) {
				continue
			}
			blocks, text, err := d.includedFile(path, include)
			if err != nil {
				return nil, nil, err
			}
			c.Includes, included = append(c.Includes, path), append(included, blocks...)
			fmt.Fprintf(digest, "\x00%s\x00%s", path, text)
		}
	}
	digest.Sum(c.Digest[:0])
	return own, included, nil
}

// includedFile returns the blocks and the text of a file that this key led to.
func (d *decoder) includedFile(path string, include *hcl.Attribute) (hcl.Blocks, []byte, error) {
	text, err := userfile.Read(path)
	if err != nil {
		return nil, nil, failure.Fault.Failf("%s: %v", position(include.Range), err).
			WithHint("make that file readable, or take it out of `%s`", include.Name)
	}
	blocks, deeper, err := d.file(path, text)
	for _, key := range deeper {
		d.failf(key.Range, "an included file cannot include others")
	}
	if include.Name == "include_rules" {
		blocks = d.onlyRules(blocks)
	}
	return blocks, text, err
}

// IsAllIn reports whether c came from this text and no other file, so that parsing
// the text again would give the same config.
func (c *Config) IsAllIn(text []byte) bool { return !c.hasInclude && c.Digest == sha256.Sum256(text) }

// includedFiles leaves out folders, hidden files that a wildcard met (editors
// leave those), and the config itself.
func (d *decoder) includedFiles(config string, include *hcl.Attribute) []string {
	self, _ := os.Stat(config)
	var files []string
	for _, pattern := range d.includePatterns(include) {
		matches, err := filepath.Glob(pattern)
		if err != nil {
			d.failf(include.Range, "%s has a pattern that is not well formed", include.Name)
		}
		// Glob takes a folder that it may not enter for an empty one.
		_, err = os.Stat(pattern)
		if len(matches) == 0 && (errors.Is(err, fs.ErrPermission) || errors.Is(err, syscall.ELOOP)) {
			d.failf(include.Range, "%s cannot look for its files: %v", include.Name, err)
		}
		for _, path := range matches {
			info, err := os.Stat(path)
			hidden := filepath.Base(path)[0] == '.' && filepath.Base(pattern)[0] != '.'
			notAFile := errors.Is(err, fs.ErrNotExist) || err == nil && !info.Mode().IsRegular()
			isSelf := err == nil && self != nil && os.SameFile(info, self)
			if !hidden && !notAFile && !isSelf && !slices.Contains(files, path) {
				files = append(files, path)
			}
			if len(files) > maxIncludes {
				d.failf(include.Range, "%s matches more than the limit of %d files", include.Name, maxIncludes)
				return nil
			}
		}
	}
	return files
}

var globSyntax = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// QuoteGlob returns the pattern that matches just this path.
func QuoteGlob(path string) string { return globSyntax.Replace(path) }

func (d *decoder) includePatterns(include *hcl.Attribute) []string {
	if include == nil || isEmptyList(include) {
		return nil
	}
	var patterns []string
	for _, item := range d.list(include) {
		dir, pattern := d.anchor(item)
		patterns = append(patterns, filepath.Join(QuoteGlob(dir), pattern))
	}
	return patterns
}

// IncludePatterns returns the globs that the text of the config includes,
// whatever else is wrong with it or with the files that they match.
func (s Source) IncludePatterns(text []byte) []string {
	if !bytes.Contains(text, []byte("include")) {
		return nil // a large config takes long to parse
	}
	d := &decoder{env: s.Env}
	_, keys, _ := d.file(s.File, text)
	return append(d.includePatterns(keys["include"]), d.includePatterns(keys["include_rules"])...)
}
