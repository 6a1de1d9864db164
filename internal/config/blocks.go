package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/vault"
)

var fileSchema = &hcl.BodySchema{Blocks: []hcl.BlockHeaderSchema{
	{Type: "vault"},
	{Type: "auth", LabelNames: []string{"method"}},
	{Type: "cache"},
	{Type: "socket"},
	{Type: "rule", LabelNames: []string{"pattern"}},
	{Type: "ssh_key", LabelNames: []string{"name"}},
}}

var authKeys = map[vault.Method][]string{
	vault.Token:      {"file"},
	vault.Kubernetes: {"mount", "role", "jwt_file"},
	vault.JWT:        {"mount", "role", "jwt_file", "jwt_env"},
	vault.AppRole:    {"mount", "role_id", "role_id_file", "secret_id_file", "wrapped"},
	vault.Cert:       {"mount", "role"},
}

const authMethods = "token, kubernetes, jwt, approle or cert"

// file decodes the settings into c, and returns the rules.
func (d *decoder) file(body hcl.Body, c *Config) []*rule.Rule {
	content, diags := body.Content(fileSchema)
	d.diags = append(d.diags, diags...)
	blocks := content.Blocks.ByType()
	if b := d.only(blocks["vault"]); b != nil {
		d.vault(b, &c.Vault)
	}
	if b := d.only(blocks["auth"]); b != nil {
		c.Vault.Auth = d.auth(b)
	}
	if b := d.only(blocks["cache"]); b != nil {
		a := d.attributes(b, "ttl", "stale_if_error", "remember")
		d.ttl, d.staleIfError = d.duration(a["ttl"], d.ttl), d.duration(a["stale_if_error"], d.staleIfError)
		c.Remember = d.duration(a["remember"], 0)
	}
	if b := d.only(blocks["socket"]); b != nil {
		attr := d.attributes(b, "allow_uids")["allow_uids"]
		if attr != nil && !isEmptyList(attr) { // here an empty list says what the default says
			c.AllowUIDs = d.uids(attr)
		}
	}
	for _, b := range blocks["ssh_key"] {
		if slices.ContainsFunc(c.SSHKeys, func(k SSHKey) bool { return k.Name == b.Labels[0] }) {
			d.failf(b.DefRange, "another ssh_key has this name")
		}
		c.SSHKeys = append(c.SSHKeys, d.sshKey(b))
	}
	var rules []*rule.Rule
	for _, b := range blocks["rule"] {
		rules = append(rules, d.rule(b))
	}
	return rules
}

func isEmptyList(attr *hcl.Attribute) bool {
	items, notList := hcl.ExprList(attr.Expr)
	return notList == nil && len(items) == 0
}

func (d *decoder) only(blocks hcl.Blocks) *hcl.Block {
	if len(blocks) == 0 {
		return nil
	}
	if len(blocks) > 1 {
		d.failf(blocks[1].DefRange, "there is one %s block already, at line %d; keep one", blocks[0].Type, blocks[0].DefRange.Start.Line)
	}
	return blocks[0]
}

func (d *decoder) vault(b *hcl.Block, s *vault.Settings) {
	d.vaultAt = position(b.DefRange)
	a := d.attributes(b, "address", "namespace", "ca_cert", "client_cert", "client_key", "tls_server_name")
	if attr := a["address"]; attr != nil {
		var err error
		if s.Address, err = parseAddress(d.text(attr)); err != nil {
			d.failf(attr.Range, "address %v", err)
		}
	}
	s.Namespace = d.text(a["namespace"])
	s.TLS = vault.TLS{
		CACert:     d.filename(a["ca_cert"]),
		ClientCert: d.filename(a["client_cert"]),
		ClientKey:  d.filename(a["client_key"]),
		ServerName: d.text(a["tls_server_name"]),
	}
}

func (d *decoder) auth(b *hcl.Block) vault.Auth {
	method := vault.Method(strings.ToLower(b.Labels[0]))
	keys, known := authKeys[method]
	if !known {
		d.failf(b.DefRange, "unknown auth method; use %s", authMethods)
		return vault.Auth{}
	}
	d.authAt = position(b.DefRange)
	a := d.attributes(b, keys...)
	auth := vault.Auth{
		Method:       method,
		Role:         d.text(a["role"]),
		TokenFile:    d.filename(a["file"]),
		JWTFile:      d.filename(a["jwt_file"]),
		JWTEnv:       d.text(a["jwt_env"]),
		RoleID:       d.text(a["role_id"]),
		RoleIDFile:   d.filename(a["role_id_file"]),
		SecretIDFile: d.filename(a["secret_id_file"]),
		Wrapped:      d.boolean(a["wrapped"]),
	}
	if attr := a["mount"]; attr != nil {
		auth.Mount = strings.TrimPrefix(d.vaultPath(attr.Expr, nil).Expand(nil), "auth/")
	}
	if auth.JWTEnv != "" && !IsVariableName(auth.JWTEnv) {
		d.failf(a["jwt_env"].Range, `jwt_env takes a variable's name, as in "CI_ID_TOKEN", not its value`)
	}
	return auth
}

func (d *decoder) newRule(source string, pattern rule.Pattern) *rule.Rule {
	return &rule.Rule{
		Source: source, Pattern: pattern,
		Clients: credential.Clients, UIDs: rule.UIDs{All: true},
		TTL: d.ttl, StaleIfError: d.staleIfError,
	}
}

func variables(p rule.Pattern) []string { return append([]string{rule.HostVar}, p.Captures()...) }

func (d *decoder) rule(b *hcl.Block) *rule.Rule {
	pattern, err := rule.ParsePattern(b.Labels[0])
	if err != nil {
		d.failf(b.DefRange, "the pattern is not [http://]host[:port][/path]: %v", err)
		return nil
	}
	r := d.newRule(position(b.DefRange), pattern)
	mistakes := len(d.diags)
	a := d.attributes(b, "path", "clients", "params", "password", "username", "document", "expires",
		"ttl", "stale_if_error", "allow_uids", "writable")
	if a["path"] == nil && len(d.diags) == mistakes { // else it is likely the misspelt key
		d.failf(b.DefRange, `the rule needs a path, as in path = "secret/ci/gitlab"`)
	}
	for _, item := range d.list(a["path"]) {
		r.Paths = append(r.Paths, d.vaultPath(item, variables(pattern)))
	}
	if attr := a["clients"]; attr != nil {
		r.Clients = d.clients(attr)
	}
	if attr := a["allow_uids"]; attr != nil {
		r.UIDs = d.uids(attr)
	}
	if attr := a["username"]; attr != nil && isField(attr) {
		r.Shape.UsernameField = d.field(attr)
	} else if r.Shape.Username = d.text(attr); strings.HasPrefix(r.Shape.Username, "data.") {
		d.failf(attr.Range, "to name a field of the secret, leave the quotes out")
	}
	r.Shape.Password, r.Shape.Document, r.Expires = d.field(a["password"]), d.field(a["document"]), d.field(a["expires"])
	r.Params = d.params(a["params"], variables(pattern))
	r.TTL, r.StaleIfError = d.duration(a["ttl"], r.TTL), d.duration(a["stale_if_error"], r.StaleIfError)
	r.Writable = d.boolean(a["writable"])

	if a["document"] != nil && (a["password"] != nil || a["username"] != nil) {
		d.failf(a["document"].Range, "a document has its own usernames and passwords; leave out `username` and `password`")
	}
	_, exact := pattern.ExactHost()
	if r.Writable && (!exact || len(r.Paths) != 1 || !r.Fixed() || a["document"] != nil || a["params"] != nil) {
		d.failf(a["writable"].Range, "a writable rule needs an exact host and one fixed path, and has no `document` or `params`")
	}
	return r
}

func (d *decoder) clients(attr *hcl.Attribute) []credential.Client {
	var named []credential.Client
	for _, item := range d.list(attr) {
		client, err := credential.ParseClient(d.template(item, nil).Expand(nil))
		if err != nil {
			d.failf(item.Range(), "unknown client; use git, docker (also for crane, skopeo and helm) or tofu (also for Terraform)")
		}
		named = append(named, client)
	}
	return slices.DeleteFunc(slices.Clone(credential.Clients), func(c credential.Client) bool { return !slices.Contains(named, c) })
}

func (d *decoder) sshKey(b *hcl.Block) SSHKey {
	a := d.attributes(b, "path", "key", "sign", "params")
	k := SSHKey{Name: b.Labels[0], Source: position(b.DefRange), TTL: d.ttl, StaleIfError: d.staleIfError}
	switch path, sign := a["path"], a["sign"]; {
	case path != nil && sign == nil && a["params"] == nil:
		k.Path, k.Field = d.vaultPath(path.Expr, []string{}).Expand(nil), d.field(a["key"])
	case sign != nil && path == nil && a["key"] == nil:
		k.Path, k.Sign = d.vaultPath(sign.Expr, []string{}).Expand(nil), true
		if params := d.params(a["params"], nil); params != nil {
			k.Params = params.Object
		}
	default:
		d.failf(b.DefRange, "an ssh_key has either `path`, and perhaps `key`, or `sign`, and perhaps `params`")
	}
	return k
}
