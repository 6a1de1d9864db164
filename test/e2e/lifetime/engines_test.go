//go:build e2e

package lifetime

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

// recipes has a test for each section under "Other engines" in docs/cloud.md.
var recipes = map[string]func(*testing.T, *kitchen){
	"GitHub App":      gitHubApp,
	"GitLab":          gitLab,
	"Artifactory":     artifactory,
	"HCP Terraform":   hcpTerraform,
	"Identity tokens": identityTokens,
}

func TestTheRecipesInTheDocs(t *testing.T) {
	t.Parallel()
	block := regexp.MustCompile("(?s)```hcl\n(rule \"([^\"/]+).*?)```")
	_, page, _ := strings.Cut(lab.ReadFile(t, lab.Checkout(t)+"/docs/cloud.md"), "\n## Other engines\n")
	found := 0
	for section := range strings.SplitSeq(page, "\n### ") {
		title, _, _ := strings.Cut(section, "\n")
		match := block.FindStringSubmatch(section)
		if match == nil || recipes[title] == nil {
			continue
		}
		found++
		t.Run(title, func(t *testing.T) {
			k := &kitchen{rig: newRig(t), forge: lab.NewForge(t)}
			k.config = strings.ReplaceAll(match[1], match[2], k.forge.Host)
			k.Wire(t, k.forge.Host)
			recipes[title](t, k)
		})
	}
	if blocks := strings.Count(page, "```hcl"); found != len(recipes) || blocks != found {
		t.Errorf("the page has %d blocks, and %d of the %d recipes", blocks, found, len(recipes))
	}
}

// A kitchen is a rig with a recipe's config, in which a forge stands for the host.
type kitchen struct {
	*rig
	forge  *lab.Forge
	config string
	// morePolicy lets a stand-in take its leases with the caller's token.
	morePolicy string
}

// cook starts credd under a login, which gives its token an entity, and with the
// policy that `credd policy` prints.
func (k *kitchen) cook(t *testing.T) {
	t.Helper()
	_, auth := k.appRole(t, 2*time.Hour, 0)
	admin := k.Env("VAULT_TOKEN=" + k.Vault.RootToken)
	policy := admin.MustRun(t, "credd", "policy", "--config", k.configure(t, auth, k.config))
	k.Vault.SetPolicy(t, k.Policy, policy.Stdout+k.morePolicy)
	k.serve(t, auth, k.config)
}

// An engine is a plugin that Vault does not ship.
type engine struct {
	method, path string
	capability   string // that Vault demands of the call
	query        string
	renewable    bool
	data         func(token string) lab.Data // as the plugin's source has it
}

// standIn has the proxy answer for e. The leases behind it are real.
func (k *kitchen) standIn(t *testing.T, e engine) *lab.Minter {
	t.Helper()
	minter := k.Vault.Minter(t, time.Hour, time.Hour)
	k.morePolicy = fmt.Sprintf("path %q { capabilities = [\"read\"] }\n", minter.Path)
	mount, _, _ := strings.Cut(e.path, "/")
	k.Intercept(t, map[string]http.HandlerFunc{
		"sys/internal/ui/mounts/" + e.path: func(w http.ResponseWriter, _ *http.Request) {
			_ = json.NewEncoder(w).Encode(lab.Data{"data": lab.Data{"path": mount + "/", "type": "vault-plugin-secrets-" + mount}})
		},
		e.path: func(w http.ResponseWriter, req *http.Request) {
			if req.Method != e.method || req.URL.RawQuery != e.query {
				t.Errorf("the engine was called with %s %s", req.Method, req.URL)
			}
			token := req.Header.Get("X-Vault-Token")
			granted := k.Vault.Write(t, "sys/capabilities", lab.Data{"token": token, "paths": []string{e.path}})
			if !strings.Contains(fmt.Sprint(granted.Data[e.path]), e.capability) {
				http.Error(w, `{"errors":["permission denied"]}`, http.StatusForbidden)
				return
			}
			lease := k.Vault.Call(t, token, http.MethodGet, minter.Path, nil)
			_ = json.NewEncoder(w).Encode(lab.Data{
				"lease_id": lease.LeaseID, "lease_duration": 3600, "renewable": e.renewable, "data": e.data(lease.Field("token")),
			})
		},
	})
	return minter
}

// admit has the forge take a minter's live tokens, from this user alone.
func (k *kitchen) admit(minter *lab.Minter, username string) {
	k.forge.Accept(func(a lab.Attempt) bool {
		return minter.Live(a.Password) && (a.Client == "tofu" || a.Username == username)
	})
}

func inAnHour() string { return time.Now().Add(time.Hour).UTC().Format(time.RFC3339) }

func gitHubApp(t *testing.T, k *kitchen) {
	// The plugin's existence check never finds the path, so each write is a create.
	minter := k.standIn(t, engine{
		method: http.MethodPut, path: "github/token", capability: "create",
		data: func(token string) lab.Data {
			return lab.Data{
				"token": token, "expires_at": inAnHour(), "installation_id": 1, "org_name": "acme",
				"permissions": lab.Data{"contents": "read"}, "repository_selection": "selected",
			}
		},
	})
	k.admit(minter, "x-access-token")
	k.cook(t)
	k.MustRun(t, "git", "-c", "credential.useHttpPath=true", "clone", k.forge.AddRepo(t, "acme/app", nil))
	const want = `{"org_name":"acme","permissions":{"contents":"read"},"repositories":["app"]}`
	if !slices.ContainsFunc(k.Proxy.Calls(), func(c lab.Call) bool { return c.Path == "github/token" && c.Body == want }) {
		t.Errorf("no mint asked for %s", want)
	}
}

func gitLab(t *testing.T, k *kitchen) {
	const username = "gitlab+deploy-token-7"
	minter := k.standIn(t, engine{
		method: http.MethodGet, path: "gitlab/token/ci", capability: "read",
		data: func(token string) lab.Data {
			return lab.Data{
				"token": token, "username": username, "name": "vault-ci", "path": "team/app", "token_id": 7, "token_type": "project-deploy",
				"token_sha1_hash": strings.Repeat("0", 40), "role_name": "ci", "scopes": []string{"read_repository"}, "expires_at": inAnHour(),
			}
		},
	})
	k.admit(minter, username)
	k.cook(t)
	k.MustRun(t, "git", "clone", k.forge.AddRepo(t, "team/app", nil))
	k.MustRun(t, "crane", "digest", k.forge.AddImage(t, "team/app"))
	k.Project(t, lab.RootModule(k.forge.AddModule(t, "team/network/aws"))).MustRun(t, "tofu", "init")
	if mints := minter.Mints(); len(mints) != 1 {
		t.Errorf("want one token for all three clients: %v", mints)
	}
}

func artifactory(t *testing.T, k *kitchen) {
	const username = "v-ci-x1"
	k.admit(k.standIn(t, engine{
		method: http.MethodGet, path: "artifactory/token/ci", capability: "read", query: "ttl=30m", renewable: true,
		data: func(token string) lab.Data {
			return lab.Data{
				"access_token": token, "username": username, "refresh_token": lab.Canary(), "reference_token": lab.Canary(),
				"role": "ci", "expires_in": 0, "scope": "applied-permissions/user", "token_id": "1",
			}
		},
	}), username)
	k.cook(t)
	k.MustRun(t, "crane", "digest", k.forge.AddImage(t, "team/app"))
	k.Project(t, lab.RootModule(k.forge.AddModule(t, "team/network/aws"))).MustRun(t, "tofu", "init")
}

func hcpTerraform(t *testing.T, k *kitchen) {
	minter := k.minter(t, time.Hour, time.Hour)
	k.config = strings.Replace(k.config, `"terraform/`, `"`+minter.Mount+"/", 1)
	k.admit(minter, "")
	k.cook(t)
	k.Project(t, lab.RootModule(k.forge.AddModule(t, "team/network/aws"))).MustRun(t, "terraform", "init")
}

func identityTokens(t *testing.T, k *kitchen) {
	k.Vault.Write(t, "identity/oidc/role/registry", lab.Data{"key": "default", "ttl": "15m"})
	k.forge.Accept(func(a lab.Attempt) bool {
		verdict := k.Vault.Call(t, k.Vault.RootToken, http.MethodPut, "identity/oidc/introspect", lab.Data{"token": lab.Hide(a.Password)})
		return verdict.Status == http.StatusOK && a.Username == "vault"
	})
	k.cook(t)
	k.MustRun(t, "crane", "digest", k.forge.AddImage(t, "team/app"))
	if left := time.Until(k.gitExpiry(t, k.forge.Host)); left < 13*time.Minute || left > 15*time.Minute {
		t.Errorf("the token has %v left, want 15 minutes", left)
	}
}
