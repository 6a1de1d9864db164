// Package policy writes the least Vault policy that a config needs.
package policy

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/vault"
)

// Mounts finds the mount of a path, if Vault can be asked and will say.
type Mounts func(path string) (vault.Mount, bool)

// A Policy is the capabilities for each path.
type Policy struct {
	grants map[string][]string
	mounts Mounts
	// Guessed lists the mounts of unknown kind, for each of which the policy
	// covers KV v1, KV v2 and an engine that mints.
	Guessed []string
}

// For returns the policy that c needs at one of its Vaults, even without Vault's
// default policy. It covers the further paths too, as `run --secret` reads them.
func For(c *config.Config, vaultName string, mounts Mounts, further ...string) (*Policy, error) {
	v, err := c.FindVault(vaultName)
	if err != nil {
		return nil, err
	}
	p := &Policy{grants: map[string][]string{}, mounts: mounts}
	reads := slices.DeleteFunc(c.Reads(), func(r *rule.Rule) bool { return r.Vault != v.Name })
	for _, path := range further {
		reads = append(reads, &rule.Rule{Source: "--secret", Paths: []rule.Template{rule.Literal(path)}})
	}
	for _, r := range reads {
		for _, template := range r.Paths {
			path, err := glob(template, r.Pattern)
			if err != nil {
				return nil, fmt.Errorf("%s: %w", r.Source, err)
			}
			p.cover(r, path)
		}
	}
	p.grant("auth/token/lookup-self", "read")
	if v.Auth.Describe().OwnsTokens {
		p.grant("auth/token/renew-self", "update")
		p.grant("auth/token/revoke-self", "update")
	}
	return p, nil
}

func (p *Policy) cover(r *rule.Rule, path string) {
	switch isKey := slices.Contains(r.Clients, credential.SSH); {
	case isKey && r.Params != nil: // a certificate has no lease
		p.grant(path, "update")
		p.grant("sys/capabilities-self", "update")
	case isKey:
		p.read(path)
	case r.Params != nil:
		// An engine decides which of the two a write is, and GitHub's takes it for a create.
		p.grant(path, "create", "update")
		mount, _ := p.mounts(path)
		p.keepLeases(mount, path)
	case r.Writable:
		p.read(path, "create", "update")
	default:
		if mount := p.read(path); mount.KV == 0 {
			p.keepLeases(mount, path)
		}
	}
}

func (p *Policy) grant(path string, capabilities ...string) {
	all := slices.Concat(p.grants[path], capabilities)
	slices.Sort(all)
	p.grants[path] = slices.Compact(all)
}

// read grants a read, and returns the mount or, if that is unknown, the zero one.
func (p *Policy) read(path string, more ...string) vault.Mount {
	capabilities := append([]string{"read"}, more...)
	mount, known := p.mounts(path)
	if !known {
		first, _, _ := strings.Cut(path, "/")
		if !slices.Contains(p.Guessed, first) {
			p.Guessed = append(p.Guessed, first)
		}
		p.grant(vault.Mount{Path: first + "/", KV: 2}.APIPath(path), capabilities...)
	}
	p.grant(mount.APIPath(path), capabilities...)
	return mount
}

// keepLeases grants the upkeep of the leases that are minted at path.
func (p *Policy) keepLeases(mount vault.Mount, path string) {
	ids := strings.TrimPrefix(path, mount.Namespace)
	if !strings.HasSuffix(ids, "*") {
		ids += "/*"
	}
	for _, call := range []string{"revoke/" + ids, "renew", "lookup"} {
		p.grant(mount.Namespace+"sys/leases/"+call, "update")
	}
	p.grant("sys/capabilities-self", "update")
	p.grant("auth/token/renew-self", "update")
}

// glob returns the narrowest policy path that covers what t can give. Vault has
// only "+" for a whole segment and "*" for any ending.
func glob(t rule.Template, pattern rule.Pattern) (string, error) {
	const hole = "\x00" // no Vault path has one
	vars := rule.Vars{rule.HostVar: pattern.Host(hole)}
	for _, name := range pattern.Captures() {
		vars[name] = hole
	}
	segments := strings.Split(t.Expand(vars), "/")
	for i, segment := range segments {
		prefix, _, varies := strings.Cut(segment, hole)
		switch last := i == len(segments)-1; {
		case segment == "+" || strings.Contains(segment, "*"):
			return "", failure.Fault.Failf("a policy would take the + or * in %s for a wildcard", t).
				WithHint("rename the secret")
		case varies && last && prefix != "":
			segments[i] = prefix + "*"
		case varies:
			segments[i] = "+"
		}
	}
	return strings.Join(segments, "/"), nil
}

// String returns the policy as HCL.
func (p *Policy) String() string {
	var blocks []string
	for _, path := range slices.Sorted(maps.Keys(p.grants)) {
		blocks = append(blocks, fmt.Sprintf("path %s {\n  capabilities = [\"%s\"]\n}\n",
			strconv.Quote(path), strings.Join(p.grants[path], `", "`)))
	}
	return strings.Join(blocks, "\n")
}
