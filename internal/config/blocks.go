package config

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"credd/internal/auth"
	"credd/internal/rule"
	"credd/internal/vault"
)

// blockKeys has the keys of each block but auth, whose keys are its method's.
var blockKeys = map[string][]string{
	"vault":  {"address", "namespace", "headers", "proxy", "ca_cert", "client_cert", "client_key", "tls_server_name"},
	"cache":  {"ttl", "stale_if_error", "remember"},
	"socket": {"allow_uids"},
	"rule": {
		"path", "vault", "clients", "params", "query", "password", "username", "document",
		"expires", "exchange", "region", "ttl", "stale_if_error", "allow_uids", "writable",
	},
	"ssh_key":     {"path", "key", "sign", "params", "forward", "vault"},
	"aws_profile": {"path", "vault", "params", "region", "allow_uids"},
}

func (d *decoder) keys(b *hcl.Block) hcl.Attributes { return d.attributes(b.Body, blockKeys[b.Type]) }

// settings decodes every block but the rules into c.
func (d *decoder) settings(own, included hcl.Blocks, c *Config) {
	d.vaultAt, d.authAt = map[string]string{}, map[string]string{}
	blocks := d.merge(own, included)
	for _, b := range blocks {
		switch b.Type {
		case "vault":
			d.vault(b, b.Body, &c.Vault)
		case namedVault:
			c.Named = append(c.Named, d.namedVault(b))
		case "auth":
			c.Vault.Auth = d.auth(b, "")
		case "cache":
			a := d.keys(b)
			d.ttl, d.staleIfError = d.duration(a["ttl"], d.ttl), d.duration(a["stale_if_error"], d.staleIfError)
			c.Remember = d.duration(a["remember"], 0)
		case "socket":
			attr := d.keys(b)["allow_uids"]
			if attr != nil && !isEmptyList(attr) { // here an empty list says what the default says
				c.AllowUIDs = d.uids(attr)
			}
		}
	}
	// These depend on the cache block and the Vaults, wherever those stand.
	for _, b := range blocks.OfType("ssh_key") {
		c.SSHKeys = append(c.SSHKeys, d.sshKey(b))
	}
	for _, b := range blocks.OfType("aws_profile") {
		c.AWSProfiles = append(c.AWSProfiles, d.awsProfile(b))
	}
}

// merge returns one of each block but the rules. The including file's wins, and
// any other repeat is a mistake.
func (d *decoder) merge(own, included hcl.Blocks) hcl.Blocks {
	type identity struct{ kind, name string }
	var merged hcl.Blocks
	seen := map[identity]int{}
	all := slices.Concat(own, included)
	for i, b := range all {
		id := identity{kind: b.Type}
		if b.Type != "auth" && len(b.Labels) > 0 {
			id.name = b.Labels[0]
		}
		first, repeated := seen[id]
		switch {
		case b.Type == "rule":
		case !repeated:
			seen[id], merged = i, append(merged, b)
		case first < len(own) && i >= len(own):
		case len(b.Labels) > 0 && b.Type != "auth":
			d.failf(b.DefRange, "another %s has this name, at %s", b.Type, position(all[first].DefRange))
		default:
			d.failf(b.DefRange, "there is one %s block already, at %s; keep one",
				b.Type, position(all[first].DefRange))
		}
	}
	return merged
}

func isEmptyList(attr *hcl.Attribute) bool {
	items, notList := hcl.ExprList(attr.Expr)
	return notList == nil && len(items) == 0
}

func (d *decoder) vault(b *hcl.Block, body hcl.Body, v *Vault) {
	d.vaultAt[v.Name] = position(b.DefRange)
	a := d.attributes(body, blockKeys["vault"])
	if attr := a["address"]; attr != nil {
		if err := v.setAddress(d.text(attr)); err != nil {
			d.failf(attr.Range, "address %v", err)
		}
	} else if v.Name != "" {
		d.failf(b.DefRange, "a Vault with a name needs an address, since it takes none from VAULT_ADDR")
	}
	v.Namespace = d.text(a["namespace"])
	if err := v.setProxy(d.text(a["proxy"])); err != nil {
		d.failf(a["proxy"].Range, "proxy %v", err)
	}
	if headers := d.params(a["headers"], nil); headers != nil && headers.Object != nil {
		if err := v.setHeaders(string(headers.Expand(nil))); err != nil {
			d.failf(a["headers"].Range, "headers %v", err)
		}
	}
	v.TLS = vault.TLS{
		CACert:     d.filename(a["ca_cert"]),
		ClientCert: d.filename(a["client_cert"]),
		ClientKey:  d.filename(a["client_key"]),
		ServerName: d.text(a["tls_server_name"]),
	}
}

func (d *decoder) namedVault(b *hcl.Block) Vault {
	v := Vault{Name: b.Labels[0], Auth: auth.Settings{Method: defaultMethod}}
	if !vaultName.MatchString(v.Name) {
		d.failf(b.DefRange, "a Vault's name is made of letters, digits and _ . -")
		return v
	}
	content, rest, diags := b.Body.PartialContent(&hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{authHeader}})
	d.diags = append(d.diags, diags...)
	d.vault(b, rest, &v)
	for _, inner := range d.merge(content.Blocks, nil) {
		v.Auth = d.auth(inner, v.Name)
	}
	return v
}

var vaultName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]*$`)

// vaultName reads the `vault` key of a block that reads from one.
func (d *decoder) vaultName(attr *hcl.Attribute) string {
	name := d.text(attr)
	if attr != nil && (name == "" || d.vaultAt[name] == "") {
		d.failf(attr.Range, "no vault block has this name; leave the key out for the default Vault")
	}
	return name
}

func methodNames() string {
	names := auth.Names()
	return strings.Join(names[:len(names)-1], ", ") + " or " + names[len(names)-1]
}

func (d *decoder) auth(b *hcl.Block, vault string) auth.Settings {
	method, known := auth.Lookup(b.Labels[0])
	if !known {
		d.failf(b.DefRange, "unknown auth method; use %s", methodNames())
		return auth.Settings{}
	}
	d.authAt[vault] = position(b.DefRange)
	var names []string
	for _, key := range method.Keys {
		names = append(names, key.Name)
	}
	a := d.attributes(b.Body, names)
	s := auth.Settings{Method: method.Name}
	for _, key := range method.Keys {
		if attr := a[key.Name]; attr != nil {
			s = s.With(key.Name, d.authValue(attr, key.Kind))
		}
	}
	return s
}

func (d *decoder) authValue(attr *hcl.Attribute, kind auth.Kind) string {
	switch kind {
	case auth.File:
		return d.filename(attr)
	case auth.Mount:
		return mountName(d.vaultPath(attr.Expr, nil))
	case auth.Boolean:
		if d.boolean(attr) {
			return "true"
		}
		return ""
	case auth.Number:
		text := d.number(attr.Expr)
		if n, err := strconv.ParseUint(text, 10, 16); err != nil || n == 0 {
			d.failf(attr.Range, "%s must be a number from 1 to 65535", attr.Name)
		}
		return text
	}
	text := d.text(attr)
	if kind == auth.Variable && text != "" && !IsVariableName(text) {
		d.failf(attr.Range, `%s takes a variable's name, as in "CI_ID_TOKEN", not its value`, attr.Name)
	}
	return text
}

func mountName(path rule.Template) string { return strings.TrimPrefix(path.Expand(nil), "auth/") }
