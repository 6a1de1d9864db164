package config

import (
	"cmp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclwrite"
	"github.com/zclconf/go-cty/cty"

	"credd/internal/auth"
	"credd/internal/rule"
)

const firstLine = "# After a change of hosts, run `credd setup` again.\n"

// Render returns a config file that says what the flags and the environment of
// s say, less any secret, for a daemon that will have neither. The file also has
// any further rules.
func (s Source) Render(more ...NewRule) ([]byte, error) {
	s.File = ""
	c, err := s.Parse(nil)
	if err != nil {
		return nil, err
	}
	var blocks []*hclwrite.Block
	if c.UsesVault() || len(more) > 0 {
		blocks = append(blocks, vaultBlock(c.Vault))
	}
	if c.Vault.Auth.Method != defaultMethod {
		blocks = append(blocks, authBlock(c.Vault.Auth))
	}
	if c.Remember > 0 {
		cache := hclwrite.NewBlock("cache", nil)
		setText(cache.Body(), "remember", c.Remember.String())
		blocks = append(blocks, cache)
	}
	if !c.AllowUIDs.Empty() {
		blocks = append(blocks, socketBlock(c.AllowUIDs))
	}
	for _, r := range c.Rules.All() {
		// env.NAME is filled in by now, and the request's variables stay variables.
		blocks = append(blocks, NewRule{Pattern: r.Pattern.Text, Path: r.Paths[0]}.block())
	}
	for _, r := range more {
		blocks = append(blocks, r.block())
	}
	return append([]byte(firstLine+"\n"), formatBlocks(blocks)...), nil
}

func vaultBlock(v Vault) *hclwrite.Block {
	block := hclwrite.NewBlock("vault", nil)
	body := block.Body()
	setText(body, "address", cmp.Or(v.Written, v.Address))
	setText(body, "namespace", v.Namespace)
	if !strings.Contains(v.Proxy.Reveal(), "@") { // else it has a password
		setText(body, "proxy", v.Proxy.Reveal())
	}
	setText(body, "ca_cert", v.TLS.CACert)
	setText(body, "tls_server_name", v.TLS.ServerName)
	setText(body, "client_cert", v.TLS.ClientCert)
	setText(body, "client_key", v.TLS.ClientKey)
	return block
}

func authBlock(a auth.Settings) *hclwrite.Block {
	block := hclwrite.NewBlock("auth", []string{a.Method})
	for _, key := range a.Describe().Keys {
		if a.Values[key.Name] != key.Default {
			setText(block.Body(), key.Name, a.Values[key.Name])
		}
	}
	return block
}

func socketBlock(uids rule.UIDs) *hclwrite.Block {
	var list []cty.Value
	for _, uid := range uids.List {
		list = append(list, cty.NumberUIntVal(uint64(uid)))
	}
	if uids.All {
		list = []cty.Value{cty.StringVal("*")}
	}
	block := hclwrite.NewBlock("socket", nil)
	block.Body().SetAttributeValue("allow_uids", cty.ListVal(list))
	return block
}
