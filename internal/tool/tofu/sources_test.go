package tofu

import (
	"testing"

	"credd/internal/tool/docker"
	"credd/internal/tool/lookup"
	"credd/internal/tool/lookup/lookuptest"
)

func TestSources(t *testing.T) {
	const (
		block    = `credentials "R.test" { token = "t" }` + "\n"
		ociBlock = "oci_credentials \"r.test\" {\nusername = \"me\"\npassword = \"p\"\n}\n"
		podmans  = "run/containers/auth.json"
	)
	type files = lookuptest.Files
	home := func(program string, files files, want ...string) lookuptest.Case {
		return lookuptest.Case{Files: files, Program: program, URL: "https://r.test/team/app", Want: want}
	}
	with := func(variable string, c lookuptest.Case) lookuptest.Case {
		c.Env = []string{variable}
		return c
	}
	auths := func(key string) string { return `{"auths": {"` + key + `": {"auth": "bWU6cHc="}}}` }
	both := files{".tofurc": block, ".terraformrc": block}
	read := func(scope lookup.Scope) *Model { return Read(scope, docker.Read(scope)) }
	lookuptest.Run(t, read, map[string]lookuptest.Case{
		"a variable, and then the blocks from the last back": with("TF_TOKEN_r_test=t",
			home("tofu", files{".tofurc": block + block, ".terraform.d/a.tfrc": block}, "TF_TOKEN_r_test",
				"the credentials block in ~/.terraform.d/a.tfrc:1",
				"the credentials block in ~/.tofurc:2", "the credentials block in ~/.tofurc:1")),
		"tofu prefers its own file":  home("tofu", both, "the credentials block in ~/.tofurc:1"),
		"terraform does not know it": home("terraform", both, "the credentials block in ~/.terraformrc:1"),
		"nor does terragrunt": with("TG_TF_REGISTRY_TOKEN=t",
			home(Terragrunt, both, "the credentials block in ~/.terraformrc:1", "TG_TF_REGISTRY_TOKEN")),
		"a named file replaces the others": with("TF_CLI_CONFIG_FILE=~/named",
			home("tofu", files{"named": block, ".terraform.d/a.tfrc": block}, "the credentials block in ~/named:1")),
		"a helper comes last": home("tofu",
			files{".tofurc": `credentials_helper "own" {}` + "\n" + block, ".terraform.d/plugins/terraform-credentials-own": ""},
			"the credentials block in ~/.tofurc:2", "~/.terraform.d/plugins/terraform-credentials-own"),

		"oci: of equals, its own block": home(OCI, files{".tofurc": ociBlock, podmans: auths("r.test")},
			"the oci_credentials block in ~/.tofurc", "the login in ~/"+podmans+":1"),
		"oci: a longer path, wherever it is": home(OCI, files{".tofurc": ociBlock, podmans: auths("r.test/team")},
			"the login in ~/"+podmans+":1", "the oci_credentials block in ~/.tofurc"),
		"oci: no other spelling of a key": home(OCI, files{podmans: auths("https://r.test")}),
		"oci: other files turned off": home(OCI,
			files{".tofurc": "oci_default_credentials {\ndiscover_ambient_credentials = false\n}\n", podmans: auths("r.test")}),

		"an archive gets only .netrc": home(Archives, files{".tofurc": block, ".netrc": "machine r.test login me password p\n"},
			"the login in ~/.netrc"),
	})
}
