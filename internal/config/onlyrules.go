package config

import (
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
)

// onlyRules returns the rule blocks of a file that `include_rules` led to. Whoever
// writes such a file is not trusted with credd's login or its environment, so all
// that could send either elsewhere is a mistake.
func (d *decoder) onlyRules(blocks hcl.Blocks) hcl.Blocks {
	for _, b := range blocks {
		if b.Type != "rule" {
			d.failf(b.DefRange, "this file may hold only rule blocks; move this block to the config that includes it")
			continue
		}
		keys, _ := b.Body.JustAttributes() // decoding the rule reports what is malformed
		for _, key := range keys {
			d.refuseVariables(key)
		}
		d.refuseTokenPaths(keys["path"])
	}
	return blocks.OfType("rule")
}

func (d *decoder) refuseVariables(key *hcl.Attribute) {
	for _, variable := range key.Expr.Variables() {
		if variable.RootName() == "env" && !slices.Equal(traversalNames(variable), []string{"env", "POD_NAMESPACE"}) {
			d.failf(variable.SourceRange(), "of the environment, this file may use only env.POD_NAMESPACE")
		}
	}
}

// refuseTokenPaths is needed because auth/token/lookup-self, which credd's policy
// allows, answers with the token itself.
func (d *decoder) refuseTokenPaths(key *hcl.Attribute) {
	quiet := &decoder{env: d.env} // decoding the rule reports a bad path
	for _, item := range quiet.list(key) {
		path := quiet.vaultPath(item, nil).String()
		if strings.HasPrefix(path, "auth/") || strings.Contains(path, "/auth/token/") {
			d.failf(item.Range(), "a rule in this file may not read under auth/, where credd's own token is")
		}
	}
}
