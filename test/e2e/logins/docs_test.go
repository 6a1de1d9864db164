//go:build e2e

package logins

import (
	"regexp"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"credd/test/lab"
)

// asAdmin runs a page's vault commands, with the rig's policy for the page's
// and each further pair of strings replaced.
func (r *rig) asAdmin(t *testing.T, admin lab.User, script string, replacements ...string) {
	t.Helper()
	replacements = append(replacements, "=team ", "="+r.Policy+" ", `["app"]`, `["`+r.Policy+`"]`)
	admin.Env(r.Vault.Env(r.Vault.RootToken)...).
		MustRun(t, "sh", "-ec", strings.NewReplacer(replacements...).Replace(script))
}

const (
	loginsPage                          = "docs/logins.md"
	loginsPageScripts, loginsPageBlocks = 6, 4
)

// TestLoginsPage covers the sections after that on the browser.
func TestLoginsPage(t *testing.T) {
	t.Parallel()
	scripts := lab.Examples(t, loginsPage, "sh", loginsPageScripts)
	blocks := lab.Examples(t, loginsPage, "hcl", loginsPageBlocks)

	t.Run("stdin", func(t *testing.T) {
		r := newRig(t)
		password := lab.Canary()
		r.Vault.Write(t, "sys/auth/userpass", lab.Data{"type": "userpass"})
		r.Vault.Write(t, "auth/userpass/users/dev", lab.Data{"password": password, "token_policies": r.Policy})
		r.serve(t)
		// A person would be asked for the password.
		r.Stdin(password).MustRun(t, "sh", "-ec", strings.Replace(scripts[2], " |", " password=- |", 1))
		r.clone(t).Must(t)
		r.MustNotLeak(t, r.lastToken(t))
	})
	t.Run("aws", func(t *testing.T) {
		r := newRig(t)
		r.asAdmin(t, lab.NewUser(t), scripts[3])
		r.tryLogin(t, blocks[1], r.EC2(t).Env...).Must(t)
	})
	t.Run("gcp", func(t *testing.T) {
		r, admin := newRig(t), lab.NewUser(t)
		admin.WriteFile(t, "vault-service-account.json", r.Cloud.Google.KeyFile)
		r.asAdmin(t, admin, scripts[4], "ci@acme.iam.gserviceaccount.com", lab.GoogleAccount)
		r.tryLogin(t, blocks[2], r.GKE(t).Env...).Must(t)
	})
	t.Run("azure", func(t *testing.T) {
		r := newRig(t)
		r.asAdmin(t, lab.NewUser(t).Env("TENANT_ID="+lab.AzureTenant, "PRINCIPAL_ID="+lab.AzurePrincipal,
			"CLIENT_ID="+lab.AzureClientID, "CLIENT_SECRET="+r.Cloud.Azure.ClientSecret), scripts[5])
		r.tryLogin(t, blocks[3], r.AKS(t).Env...).Must(t)
	})
}

func TestCIPage(t *testing.T) {
	t.Parallel()
	scripts := lab.Examples(t, "docs/ci.md", "sh", 3)
	pipelines := lab.Examples(t, "docs/ci.md", "yaml", 2)
	// The page's first step replaces the rig's own secret and policy.
	prepare := func(t *testing.T, r *rig, role string) {
		t.Helper()
		r.asAdmin(t, lab.NewUser(t).Stdin(r.forge.Rotate()+"\n"), scripts[0]+role,
			"secret/ci/git", r.KV+"/forge", "policy write app", "policy write "+r.Policy)
	}

	t.Run("GitLab", func(t *testing.T) {
		r := newRig(t)
		issue := r.Cloud.Issuer(t, "gitlab.example.com")
		prepare(t, r, scripts[1])

		var jobs map[string]struct {
			IDTokens  map[string]struct{ Aud string } `json:"id_tokens"`
			Variables map[string]string
			Script    []string
		}
		lab.Must(t, yaml.Unmarshal([]byte(pipelines[0]), &jobs))
		job := jobs["plan"]
		runOn := func(protected string) lab.Result {
			for name, token := range job.IDTokens {
				job.Variables[name] = issue(
					lab.Data{"aud": token.Aud, "project_path": "acme/app", "ref_protected": protected})
			}
			return r.runJob(t, job.Variables, job.Script[0])
		}
		lab.MustContain(t, runOn("true").Must(t).Stdout, "successfully initialized")

		r.forge.Rotate()
		mustFailWith(t, runOn("true"), "store a new one at "+r.KV+"/forge with `vault kv put`")

		refused := runOn("false")
		mustFailWith(t, refused, "Vault refused")
		if refused.Stdout != "" {
			lab.Fatalf(t, "the command started without a login: %v", refused)
		}
	})
	t.Run("GitHub", func(t *testing.T) {
		r := newRig(t)
		identity := r.Actions(t)
		prepare(t, r, scripts[2])

		var workflow struct {
			Permissions map[string]string
			Jobs        map[string]struct {
				Env   map[string]string
				Steps []struct{ Run string }
			}
		}
		lab.Must(t, yaml.Unmarshal([]byte(pipelines[1]), &workflow))
		if workflow.Permissions["id-token"] == "write" {
			r.User = r.Env(identity.Env...)
		}
		job := workflow.Jobs["plan"]
		lab.MustContain(t, r.runJob(t, job.Env, job.Steps[1].Run).Must(t).Stdout, "successfully initialized")
		r.MustNotLeak(t, r.lastToken(t), r.forge.Password())
	})
}

// Writing a policy replaces it, so a name in two guides would give the people of one the secrets of the other.
func TestEachGuideWritesItsOwnPolicies(t *testing.T) {
	t.Parallel()
	written, owner := regexp.MustCompile(`vault policy write (\S+)`), map[string]string{}
	for page, scripts := range map[string]int{loginsPage: loginsPageScripts, "docs/ci.md": 3, "docs/kubernetes.md": 5} {
		for _, match := range written.FindAllStringSubmatch(strings.Join(lab.Examples(t, page, "sh", scripts), "\n"), -1) {
			if other, taken := owner[match[1]]; taken {
				t.Errorf("%s and %s both write the policy %s", other, page, match[1])
			}
			owner[match[1]] = page
		}
	}
}

// runJob runs a job's script in a project that calls the rig's private module.
func (r *rig) runJob(t *testing.T, variables map[string]string, script string) lab.Result {
	t.Helper()
	local := strings.NewReplacer("https://vault.example.com:8200", r.Proxy.Addr,
		"git.example.com", r.forge.Host, "secret/ci/git", r.KV+"/forge")
	runner := r.Unset("VAULT_ADDR").Project(t, lab.RootModule("git::"+r.repo()))
	for name, value := range variables {
		runner = runner.Env(name + "=" + local.Replace(value))
	}
	return runner.Run(t, "sh", "-ec", local.Replace(script))
}

func TestPassVaultTokenGivesTheCommandTheJobsLogin(t *testing.T) {
	r := newRig(t)
	_, login := r.become(t, actions, time.Hour)
	r.configure(t, authBlock(actions.method, login))
	read := []string{"--", "vault", "kv", "get", "-field=username", r.KV + "/forge"}
	r.MustFail(t, "credd", append([]string{"run"}, read...)...)
	lab.MustContain(t, r.MustRun(t, "credd", append([]string{"run", "--pass-vault-token"}, read...)...).Stdout, "ci")
}
