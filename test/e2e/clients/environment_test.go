//go:build e2e

package clients

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestVaultsTokenHelperIsUsed(t *testing.T) {
	r := newRig(t).with("VAULT_TOKEN=", "VAULT_PROFILE=work")
	password := r.Put(t, "r")
	// echo ends the token with a newline, as most helpers do.
	helper := lab.TempFile(t, "helper", fmt.Sprintf("#!/bin/sh\ntest \"$1 $VAULT_PROFILE $VAULT_ADDR\" = 'get work %s' && echo %s\n", r.Proxy.Addr, r.token))
	if err := os.Chmod(helper, 0o755); err != nil {
		t.Fatal(err)
	}
	r.WriteFile(t, ".vault", fmt.Sprintf("token_helper = %q\n", helper))
	r.serve(t, oneRule, "--log-level=debug")
	git.gets(t, r, "r.test", password)
	r.MustNotLeak(t, r.token)
}

// Community Vault ignores the header, so only the proxy can tell.
func TestTheNamespaceGoesWithEveryCall(t *testing.T) {
	t.Parallel()
	for want, block := range map[string]string{"from/env": "", "from/file": `vault { namespace = "from/file" }`} {
		t.Run(want, func(t *testing.T) {
			r := newRig(t).with("VAULT_NAMESPACE=from/env")
			password := r.Put(t, "r")
			auth := r.Vault.JWTAuth(t, lab.Grant{Policies: []string{r.Vault.ReadPolicy(t, r.KV)}})
			daemon := r.with("VAULT_ID_TOKEN="+auth.Sign(t, lab.Patience)).serve(t, fmt.Sprintf(`%s
				%s
				auth "jwt" {
					mount   = %q
					role    = %q
					jwt_env = "VAULT_ID_TOKEN"
				}`, oneRule, block, auth.Mount, auth.Role))
			git.gets(t, r, "r.test", password)
			daemon.Stop(t).Must(t)
			for _, call := range r.Proxy.Calls() {
				if got := call.Header.Get("X-Vault-Namespace"); got != want {
					t.Errorf("%v went to the namespace %q", call, got)
				}
			}
		})
	}
}

func TestTLSCannotBeSkipped(t *testing.T) {
	r := newRig(t).with("VAULT_CACERT="+lab.NewCA(t).File, "VAULT_SKIP_VERIFY=true", "BAO_SKIP_VERIFY=true")
	r.Put(t, "r")
	r.serve(t, oneRule)
	wantFailure(t, git.get(t, r, "r.test"), "unknown authority", "ca_cert")
	if calls := r.Proxy.Calls(); len(calls) > 0 {
		t.Errorf("the token was sent: %v", calls)
	}
}

func TestOtherVaultVariablesAreIgnored(t *testing.T) {
	r := newRig(t)
	password, agent := r.Put(t, "r"), r.Vault.Proxy(t)
	r.with("VAULT_WRAP_TTL=5m", "VAULT_AGENT_ADDR="+agent.Addr,
		"VAULT_CLIENT_TIMEOUT=1ns", "VAULT_MAX_RETRIES=many").serve(t, oneRule)
	git.gets(t, r, "r.test", password)
	for _, call := range r.Proxy.Calls() {
		if call.Header.Get("X-Vault-Wrap-Ttl") != "" {
			t.Errorf("%v has a header from the environment", call)
		}
	}
	if calls := agent.Calls(); len(calls) > 0 {
		t.Errorf("the agent was called: %v", calls)
	}
}

func TestTheVariablesOfAnotherVaultAreIgnored(t *testing.T) {
	r := newRig(t)
	password, other := r.Put(t, "r"), r.Vault.Proxy(t)
	auth := fmt.Sprintf("auth \"token\" { file = %q }\n", r.WriteFile(t, "token", r.token))
	daemon := r.with(other.Env(r.Vault.Reader(t, r.KV))...).with("VAULT_NAMESPACE=other", "VAULT_CLIENT_CERT="+r.Path("none")).
		serve(t, r.Proxy.HCL()+auth+oneRule)
	git.gets(t, r, "r.test", password)
	for _, call := range r.Proxy.Calls() {
		if call.Token() != r.token || call.Header.Get("X-Vault-Namespace") != "" {
			t.Errorf("%v has the other Vault's token or namespace", call)
		}
	}
	if len(other.Calls()) > 0 || !strings.Contains(daemon.Log(), "VAULT_ADDR") {
		t.Errorf("want a warning and no call, got the calls %v", other.Calls())
	}
}

func TestOpenBaosVariablesFillIn(t *testing.T) {
	r := newRig(t)
	password := r.Put(t, "r")
	authorities := filepath.Dir(lab.TempFile(t, "ca.pem", lab.ReadFile(t, r.Vault.CA.File)))
	r.User = r.Unset("VAULT_ADDR", "VAULT_CACERT", "VAULT_TOKEN")
	r.with("BAO_ADDR="+r.Proxy.Addr, "BAO_CAPATH="+authorities, "BAO_TOKEN="+r.token).serve(t, oneRule)
	git.gets(t, r, "r.test", password)
}
