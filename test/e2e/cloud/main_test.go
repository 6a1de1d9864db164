//go:build e2e

package cloud

import (
	"strings"
	"testing"

	"credd/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// A world is a user behind the stand-ins, whose token may use a KV mount and an
// aws engine of their own.
type world struct {
	*lab.CloudRig
	aws string // the engine's mount
}

func newWorld(t *testing.T) *world {
	t.Helper()
	t.Parallel()
	w := &world{CloudRig: lab.NewCloudRig(t)}
	w.aws = w.Cloud.AWSEngine(t)
	w.Allow(t, w.aws+"/sts/*")
	w.User = w.Env("VAULT_TOKEN=" + w.Vault.Token(t, w.Grant(0, 0)))
	return w
}

func (w *world) role(t *testing.T, name string) lab.AssumedRole {
	t.Helper()
	return w.Cloud.AssumedRole(t, w.aws, name)
}

// here puts the world's mounts in place of those that an example names.
func (w *world) here(example string) string {
	return strings.NewReplacer(`"aws/`, `"`+w.aws+"/", `"secret/`, `"`+w.KV+"/", "=secret/", "="+w.KV+"/").
		Replace(example)
}

// allowOnly gives the user the policy that credd asks for, and no more.
func (w *world) allowOnly(t *testing.T, policyFlags ...string) {
	t.Helper()
	admin := w.Env("VAULT_TOKEN=" + w.Vault.RootToken)
	w.Vault.SetPolicy(t, w.Policy, admin.MustRun(t, "credd", append([]string{"policy"}, policyFlags...)...).Stdout)
}

// mustNotLeakKeys looks for the secret parts of every key of a role.
func (w *world) mustNotLeakKeys(t *testing.T, role lab.AssumedRole) {
	t.Helper()
	for _, key := range w.Cloud.AWS.Keys(role.Name) {
		w.MustNotLeak(t, key.Secret, key.Token)
	}
}

func (w *world) mustHaveMinted(t *testing.T, role lab.AssumedRole, want int) {
	t.Helper()
	keys := w.Cloud.AWS.Keys(role.Name)
	if len(keys) != want {
		t.Fatalf("Vault minted the keys %v, want %d", keys, want)
	}
}

// The examples of docs/cloud.md, by their place on the page.
const (
	ecrRules = iota
	deployProfile
	registryRules
)

const (
	applyCommand = iota
	secretCommand
)

func configExample(t *testing.T, index int) string {
	t.Helper()
	return lab.Examples(t, "docs/cloud.md", "hcl", 8)[index] // package lifetime runs the last five
}

func commandExample(t *testing.T, index int) string {
	t.Helper()
	return lab.Examples(t, "docs/cloud.md", "sh", 2)[index]
}
