package config

import (
	"regexp"
	"strings"
	"testing"
)

func FuzzParse(f *testing.F) {
	f.Add("vault {\n address = \"https://v.test\"\n ca_cert = \"~/ca.pem\"\n}\nauth \"jwt\" {\n role = \"r\"\n jwt_env = \"J\"\n}\n")
	f.Add("rule \"h.test/{r}\" {\n path = [\"s/${env.NS}/${r}\", \"s/${host}\"]\n params = { a = [r, -1.5, null], \"b\" = { c = true } }\n password = data[\"a\"].b\n}\n")
	f.Add("rule \"h.test\" {\n path = \"s/x\"\n writable = true\n clients = [\"docker\"]\n allow_uids = [1, \"*\"]\n ttl = \"1s\"\n}\n")
	f.Add("cache { remember = \"8h\" }\nsocket { allow_uids = [] }\nssh_key \"k\" {\n sign = \"ssh/sign/r\"\n params = { a = \"b\" }\n}\n")
	f.Add("auth \"approle\" {\n role_id = env.SECRET\n wrapped = env.SECRET\n mount = <<E\n%{ if x }a%{ endif }\nE\n}\ncache { ttl = env.SECRET }")
	f.Add("vault { address = env.SECRET }\nrule \"h\" { path = \"${env.SECRET}//\" }")
	source := Source{File: "/c/credd.hcl", Env: NewEnv([]string{"NS=team", "HOME=/home/u", "SECRET=" + canary})}
	placed := regexp.MustCompile(`^(/c/credd\.hcl:\d+: .*|and \d+ more)$`)
	f.Fuzz(func(t *testing.T, text string) {
		c, err := source.Parse([]byte(text + "\n# " + canary + "\n"))
		if err != nil {
			if strings.Contains(err.Error(), canary) && !strings.Contains(text, canary) {
				t.Fatal("the error quotes a variable's value or a comment")
			}
			for line := range strings.Lines(err.Error()) {
				if !placed.MatchString(strings.TrimSpace(line)) {
					t.Fatalf("no file and line in %q", line)
				}
			}
			return
		}
		for _, r := range c.Rules.All() {
			if len(r.Paths) == 0 || len(r.Clients) == 0 || r.UIDs.Empty() || r.TTL < 0 || r.StaleIfError < 0 {
				t.Errorf("the rule at %s is incomplete", r.Source)
			}
			if r.Params != nil && !strings.HasPrefix(string(r.Params.Expand(nil)), "{") {
				t.Errorf("the params at %s are not a JSON object", r.Source)
			}
		}
	})
}

const canary = "hvs-c4n4ry"
