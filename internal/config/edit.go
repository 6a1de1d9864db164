package config

import (
	"bytes"
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
	"github.com/hashicorp/hcl/v2/hclwrite"

	"credd/internal/credfile/hclfile"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/userfile"
)

// An Edited is a config file as it would be after [Source.Edit].
type Edited struct {
	Text   string
	Config *Config // what Text says without the flags
	// Corrected has the rules, as they were, to which a --rule gave another path.
	Corrected []*rule.Rule
}

// NeedsVault reports whether c reads from the default Vault, or is to log in there.
func (c *Config) NeedsVault() bool { return c.UsesVault() || c.Vault.Auth.Method != defaultMethod }

// Edit returns a config file that says what the flags of s say, and has more rules.
// If the file has no vault block and needs one, it gets that of the environment.
//
// A --rule corrects the path of the file's rule for that pattern, and a flag of the
// login corrects its key. All else is added at the end, in the file's own line
// endings. No other byte changes, except that a file in UTF-16 becomes UTF-8.
func (s Source) Edit(file userfile.File, more ...NewRule) (Edited, error) {
	s.File = file.Path
	if !file.Exists {
		text, err := s.Render(more...)
		if err != nil {
			return Edited{}, err
		}
		c, err := s.withoutFlags().Parse(text)
		return Edited{Text: string(text), Config: c}, err
	}

	e, err := s.newEditor([]byte(file.Text))
	if err != nil {
		return Edited{}, err
	}
	want, err := s.Parse(e.text)
	if err != nil {
		return Edited{}, err
	}
	canWrite := userfile.Replaceable(file.Path)
	if canWrite && (want.NeedsVault() || slices.ContainsFunc(more, NewRule.usesDefaultVault)) {
		e.addVault(want.Vault)
	}
	e.setAuth(want.Vault)
	corrected, err := e.setRules(want.Rules.All()[:len(s.Flags.Rules)])
	if err != nil {
		return Edited{}, err
	}
	for _, r := range more {
		e.added = append(e.added, r.block())
	}

	edited := Edited{Text: file.Text, Config: e.old, Corrected: corrected}
	if len(e.added)+len(e.replaced) > 0 {
		if !canWrite {
			return Edited{}, failure.Fault.Failf("%s cannot be written, so the change has no place", file.Path).
				WithHint("make it in that file's source, or make a config of your own with `include = [%s]` at its top",
					hclfile.Quote(QuoteGlob(file.Path)))
		}
		text := e.result()
		edited.Text = string(e.byteOrderMark) + string(text)
		if edited.Config, err = s.withoutFlags().Parse(text); err != nil {
			return Edited{}, err
		}
	}
	if !sameSettings(want, edited.Config) {
		return Edited{}, failure.Fault.Failf("%s has other settings than the flags give", file.Path).
			WithHint("make the change in that file, then run `credd setup` again")
	}
	return edited, nil
}

func (s Source) withoutFlags() Source {
	s.Flags = Flags{}
	return s
}

func (r NewRule) usesDefaultVault() bool { return r.Vault == "" }

// sameSettings reports whether two configs agree on all that a flag can set, but for rules.
func sameSettings(a, b *Config) bool {
	allowedByB := !slices.ContainsFunc(a.AllowUIDs.List, func(uid uint32) bool { return !b.AllowUIDs.Has(uid) })
	return a.Remember == b.Remember && reflect.DeepEqual(a.Vault.Auth, b.Vault.Auth) &&
		a.AllowUIDs.All == b.AllowUIDs.All && allowedByB
}

// An editor collects changes to one file. hclwrite would reformat the user's
// blocks, so it is given only the new ones.
type editor struct {
	byteOrderMark, text []byte
	own, included       hcl.Blocks
	old                 *Config

	replaced []replacement
	added    []*hclwrite.Block
}

// A replacement is a new value for one key.
type replacement struct {
	at    hcl.Range
	value []byte
}

func (s Source) newEditor(raw []byte) (*editor, error) {
	text, err := userfile.Decode(raw)
	if err != nil {
		return nil, err
	}
	e := &editor{text: text}
	if mark, isUTF8 := bytes.CutSuffix(raw, text); isUTF8 {
		e.byteOrderMark = mark
	}
	if e.old, err = s.withoutFlags().Parse(text); err != nil {
		return nil, err
	}
	e.own, e.included, err = (&decoder{env: s.Env}).files(s.File, text, new(Config))
	return e, err
}

// valueOf returns the expression of a block's key, or nil.
func valueOf(b *hcl.Block, key string) hcl.Expression {
	if attr := b.Body.(*hclsyntax.Body).Attributes[key]; attr != nil {
		return attr.Expr
	}
	return nil
}

func (e *editor) addVault(v Vault) {
	if v.Address != "" && len(e.own.OfType("vault"))+len(e.included.OfType("vault")) == 0 {
		e.added = append(e.added, vaultBlock(v))
	}
}

// setAuth does nothing where it would have to change the method of the file's own
// block, or add a key to it.
func (e *editor) setAuth(v Vault) {
	old, blocks := e.old.Vault.Auth, e.own.OfType("auth")
	switch {
	case reflect.DeepEqual(old, v.Auth):
	case len(blocks) == 0:
		e.added = append(e.added, authBlock(v.Auth))
	case old.Method == v.Auth.Method:
		for key, value := range v.Auth.Values {
			if expr := valueOf(blocks[0], key); expr != nil && value != old.Values[key] {
				e.replaced = append(e.replaced, replacement{expr.Range(), []byte(hclfile.Quote(value))})
			}
		}
	}
}

// setRules adds or corrects a rule for each that the flags give. A rule in an
// included file stays as it is, and gives way to the added one.
func (e *editor) setRules(flagged []*rule.Rule) (corrected []*rule.Rule, _ error) {
	rules := rule.ByPattern(e.old.Rules.All())
	blocks := map[string][]*hcl.Block{}
	for _, b := range e.own.OfType("rule") {
		pattern, _ := rule.ParsePattern(b.Labels[0]) // the file has been parsed
		blocks[pattern.URL("*")] = append(blocks[pattern.URL("*")], b)
	}
	for _, r := range flagged {
		key := r.Pattern.URL("*")
		samePath := func(other *rule.Rule) bool { return fmt.Sprint(other.Paths) == fmt.Sprint(r.Paths) }
		own := blocks[key]
		switch {
		case slices.ContainsFunc(rules[key], samePath):
		case len(own) == 0:
			e.added = append(e.added, NewRule{Pattern: r.Pattern.Text, Path: r.Paths[0]}.block())
		case len(own) == 1 && len(rules[key][0].Paths) == 1: // the file's own rules come first
			e.replaced = append(e.replaced, replacement{valueOf(own[0], "path").Range(), templateTokens(r.Paths[0]).Bytes()})
			corrected = append(corrected, rules[key][0])
		default:
			var places []string
			for _, b := range own {
				places = append(places, position(b.DefRange))
			}
			return nil, failure.Fault.Failf("the config has several paths for %s already, at %s",
				r.Pattern.Text, strings.Join(places, " and ")).
				WithHint("change the one that you mean there, then run `credd setup` again")
		}
	}
	return corrected, nil
}

func (e *editor) result() []byte {
	text := slices.Clone(e.text)
	lastFirst := func(a, b replacement) int { return cmp.Compare(b.at.Start.Byte, a.at.Start.Byte) }
	for _, r := range slices.SortedFunc(slices.Values(e.replaced), lastFirst) {
		text = slices.Replace(text, r.at.Start.Byte, r.at.End.Byte, r.value...)
	}
	if len(e.added) == 0 {
		return text
	}
	added := slices.Concat(blankLineAfter(text), formatBlocks(e.added))
	if bytes.Contains(text, []byte("\r\n")) {
		added = bytes.ReplaceAll(added, []byte("\n"), []byte("\r\n"))
	}
	return append(text, added...)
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
