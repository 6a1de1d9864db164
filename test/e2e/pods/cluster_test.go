//go:build e2e

package pods

import (
	"regexp"
	"sync"
	"testing"

	"credd/test/lab"
)

// Every test stores the same one, since they share the cluster's namespaces.
var registryPassword = lab.Canary()

const manual = "docs/kubernetes.md"

var setup struct {
	sync.Mutex
	done bool
}

// The manual's commands, in its order.
const (
	runnersRole = iota
	runnersRelease
	_ // the checks of a running pod
	crossplanesRole
	crossplanesRelease
	steps
)

// cluster returns the shared servers, with the runners' service accounts, and
// with the roles and policies that the manual's commands make.
func cluster(t *testing.T) (*lab.Kube, *lab.Vault) {
	t.Helper()
	vault, kube := lab.SharedVault(t), lab.SharedKube(t)
	setup.Lock()
	defer setup.Unlock()
	if setup.done {
		return kube, vault
	}
	for namespace, account := range map[string]string{
		"crossplane-system": "provider-opentofu", "flux-system": "tf-runner", "atlantis": "atlantis", "ci": "ci", "vault": "reviewer",
	} {
		kube.Kubectl(t, "", "create", "namespace", namespace).Must(t)
		kube.ServiceAccount(t, namespace, account)
	}
	kube.ServiceAccount(t, "ci", actionsAccount)
	kube.Kubectl(t, "", "create", "clusterrolebinding", "reviewer", "--clusterrole=system:auth-delegator", "--serviceaccount=vault:reviewer").Must(t)
	makeRoles(t, vault)
	setup.done = true
	return kube, vault
}

var awsSecretKey = lab.Canary()

func makeRoles(t *testing.T, vault *lab.Vault) {
	t.Helper()
	kube := lab.SharedKube(t)
	vault.Write(t, "sys/auth/kubernetes", lab.Data{"type": "kubernetes"})
	vault.Write(t, "auth/kubernetes/config", lab.Data{
		"kubernetes_host": kube.Addr, "kubernetes_ca_cert": lab.ReadFile(t, kube.CA.File), "disable_local_ca_jwt": true,
		"token_reviewer_jwt": lab.Hide(kube.Kubectl(t, "", "create", "token", "reviewer", "--namespace=vault").Must(t).Line()),
	})
	// Stored keys stand in for minted ones, since only who may read them matters here.
	vault.Put(t, vault.MountKVAt(t, "aws", 1)+"/sts/crossplane", lab.Data{"access_key": "AKIACROSSPLANE", "secret_key": awsSecretKey})

	commands := lab.Examples(t, manual, "sh", steps)
	admin := lab.NewUser(t).Env(vault.Env(vault.RootToken)...).In(common(t, vault.Endpoint, vault.CA))
	result := admin.MustRun(t, "bash", "-euo", "pipefail", "-c", commands[runnersRole]+commands[crossplanesRole])
	if regexp.MustCompile(`(?m)^credd:`).MatchString(result.Stderr) {
		t.Fatalf("credd warned: %v", result)
	}
}

func accountToken(t *testing.T, namespace, account, audience string) string {
	t.Helper()
	return lab.Hide(lab.SharedKube(t).Kubectl(t, "", "create", "token", account, "--namespace", namespace, "--audience", audience).Must(t).Line())
}
