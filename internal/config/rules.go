package config

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"

	"credd/internal/credential"
	"credd/internal/exchange"
	"credd/internal/rule"
	"credd/internal/shape"
)

var (
	profileName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.@+-]*$`)
	// A profile may be for another store that speaks S3, with a region such as "auto".
	profileRegion = regexp.MustCompile(`^[a-z0-9_-]*$`)
)

const badRegion = `region must be the name of one, such as "eu-west-1"`

func (d *decoder) rules(blocks hcl.Blocks) []*rule.Rule {
	var rules []*rule.Rule
	for _, b := range blocks.OfType("rule") {
		rules = append(rules, d.rule(b))
	}
	return rules
}

func (d *decoder) newRule(source string, pattern rule.Pattern) *rule.Rule {
	return &rule.Rule{
		Source: source, Pattern: pattern,
		Clients: credential.DefaultClients, UIDs: rule.UIDs{All: true},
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
	a := d.keys(b)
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
	d.username(a["username"], &r.Shape)
	r.Shape.Password, r.Shape.Document = d.field(a["password"]), d.field(a["document"])
	r.Expires = d.field(a["expires"])
	r.Vault = d.vaultName(a["vault"])
	r.Params, r.Query = d.params(a["params"], variables(pattern)), d.params(a["query"], variables(pattern))
	r.TTL, r.StaleIfError = d.duration(a["ttl"], r.TTL), d.duration(a["stale_if_error"], r.StaleIfError)
	r.Writable = d.boolean(a["writable"])

	if a["document"] != nil && (a["password"] != nil || a["username"] != nil) {
		d.failf(a["document"].Range,
			"a document has its own usernames and passwords; leave out `username` and `password`")
	}
	if a["query"] != nil && (a["params"] != nil || r.Writable) {
		d.failf(a["query"].Range, "`query` is for a read, so it does not go with `params` or `writable`")
	}
	d.exchange(a, r)
	if r.Writable && !r.CanBeWritable() {
		d.failf(a["writable"].Range,
			"a writable rule needs an exact host and one fixed path, and has no `document` or `params`")
	}
	return r
}

func (d *decoder) username(attr *hcl.Attribute, spec *shape.Spec) {
	if attr != nil && isField(attr) {
		spec.UsernameField = d.field(attr)
		return
	}
	spec.Username = d.text(attr)
	if strings.HasPrefix(spec.Username, "data.") {
		d.failf(attr.Range, "to name a field of the secret, leave the quotes out")
	}
}

// exchange reads the keys of a rule whose secret is AWS keys for a registry.
func (d *decoder) exchange(a hcl.Attributes, r *rule.Rule) {
	attr := a["exchange"]
	if attr == nil {
		if a["region"] != nil {
			d.failf(a["region"].Range, "`region` goes with exchange = \"ecr\"")
		}
		return
	}
	r.Exchange, r.Region = strings.ToLower(d.text(attr)), strings.ToLower(d.text(a["region"]))
	host, exact := r.Pattern.ExactHost()
	_, notECR := exchange.ECR(host, r.Region)
	switch {
	case r.Exchange != "ecr":
		d.failf(attr.Range, `the only exchange is "ecr"`)
	case a["username"] != nil || a["password"] != nil || a["document"] != nil || r.Writable:
		d.failf(attr.Range,
			"the login comes from ECR, so leave out `username`, `password`, `document` and `writable`")
	case a["region"] != nil && exchange.CheckRegion(r.Region) != nil:
		d.failf(a["region"].Range, badRegion)
	case exact && notECR != nil:
		d.failf(attr.Range, "%v; set `region` if it is a proxy in front of ECR", notECR)
	case r.Pattern.Open() && r.Region != "":
		d.failf(attr.Range, "anyone can own a host that matches this pattern, "+
			"and with `region` would be given the login; name the host")
	}
}

func (d *decoder) clients(attr *hcl.Attribute) []credential.Client {
	var named []credential.Client
	for _, item := range d.list(attr) {
		client, err := credential.ParseClient(d.template(item, nil).Expand(nil))
		if err != nil {
			d.failf(item.Range(),
				"unknown client; use git, docker (also for crane, skopeo and helm) or tofu (also for Terraform)")
		}
		named = append(named, client)
	}
	return slices.DeleteFunc(slices.Clone(credential.Clients), func(c credential.Client) bool {
		return !slices.Contains(named, c)
	})
}

// namedRead begins the rule of a block that one client asks for by its name.
func (d *decoder) namedRead(b *hcl.Block, client credential.Client, a hcl.Attributes) *rule.Rule {
	r := d.newRule(position(b.DefRange), rule.Pattern{})
	r.Name, r.Clients, r.Vault = b.Labels[0], []credential.Client{client}, d.vaultName(a["vault"])
	r.Params = d.params(a["params"], nil)
	return r
}

func (d *decoder) sshKey(b *hcl.Block) *rule.Rule {
	a := d.keys(b)
	r := d.namedRead(b, credential.SSH, a)
	r.Forward = d.boolean(a["forward"])
	switch path, sign := a["path"], a["sign"]; {
	case path != nil && sign == nil && a["params"] == nil:
		r.Paths, r.Shape.Password = []rule.Template{d.vaultPath(path.Expr, []string{})}, d.field(a["key"])
	case sign != nil && path == nil && a["key"] == nil:
		r.Paths = []rule.Template{d.vaultPath(sign.Expr, []string{})}
		r.Params = cmp.Or(r.Params, &rule.Param{Object: map[string]rule.Param{}})
	default:
		d.failf(b.DefRange, "an ssh_key has either `path`, and perhaps `key`, or `sign`, and perhaps `params`")
	}
	return r
}

func (d *decoder) awsProfile(b *hcl.Block) *rule.Rule {
	a := d.keys(b)
	r := d.namedRead(b, credential.AWS, a)
	r.Region = strings.ToLower(d.text(a["region"]))
	if attr := a["allow_uids"]; attr != nil {
		r.UIDs = d.uids(attr)
	}
	switch {
	case !profileName.MatchString(r.Name):
		d.failf(b.DefRange, "a profile's name is made of letters, digits and _ . @ + -")
	case !profileRegion.MatchString(r.Region):
		d.failf(a["region"].Range, badRegion)
	case a["path"] == nil:
		d.failf(b.DefRange, `the aws_profile needs a path, as in path = "aws/sts/deploy"`)
	default:
		r.Paths = []rule.Template{d.vaultPath(a["path"].Expr, []string{})}
	}
	return r
}
