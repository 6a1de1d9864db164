//go:build e2e

package lifetime

import (
	"strings"
	"sync"
	"testing"
	"time"

	"credd/test/lab"
)

// tofu asks its helper once, and uses the answer for as long as it runs.
func TestAMintedTokenLastsForAsLongAsTofuRuns(t *testing.T) {
	const life = 6 * time.Second
	r, forge := newRig(t), lab.NewForge(t)
	minter := r.minter(t, life, time.Hour)
	r.VaultLogin(t)
	r.Wire(t)
	r.serve(t, lab.Rule(forge.Host, minter.Path))
	var slow sync.Once
	forge.Accept(func(a lab.Attempt) bool {
		slow.Do(func() { time.Sleep(life + 2*time.Second) })
		return minter.Live(a.Password)
	})

	project := r.Project(t, lab.RootModule(forge.AddModule(t, "team/network/aws")))
	project.Env("TF_REGISTRY_CLIENT_TIMEOUT=60").MustRun(t, "tofu", "init")
	if mints := minter.Mints(); len(mints) != 1 {
		t.Errorf("want one token for the whole run: %v", mints)
	}
	awaitNoneLive(t, minter)
}

func TestRunWithABatchTokenEndsInSilence(t *testing.T) {
	r := newRig(t)
	r.Put(t, "r")
	grant := r.Grant(time.Hour, 0)
	grant.Extra = lab.Data{"token_type": "batch"}
	config := r.configure(t, r.Vault.AppRole(t, grant).HCL(t), r.stored("r", `clients = ["git"]`))
	result := r.MustRun(t, "credd", "run", "--config", config, "--env", "TOKEN=r.test", "true")
	if !strings.HasPrefix(r.LastToken(r.KV), "hvb.") || result.Stderr != "" {
		t.Errorf("want a batch token, and no warning: %v", result)
	}
}
