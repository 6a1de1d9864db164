//go:build e2e

package migrate

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
)

// A namespace is one of a real API server's.
type namespace struct {
	kube *lab.Kube
	name string
}

func newNamespace(t *testing.T) namespace {
	t.Helper()
	kube := lab.SharedKube(t)
	return namespace{kube, kube.Namespace(t)}
}

func (n namespace) kubectl(t *testing.T, stdin string, args ...string) string {
	t.Helper()
	return n.kube.Kubectl(t, stdin, append(args, "--namespace", n.name)...).Must(t).Stdout
}

// secret makes a Secret of keys and their values. `apply` copies them into an annotation.
func (n namespace) secret(t *testing.T, name, kind, metadata string, pairs ...string) {
	t.Helper()
	manifest := fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s, %s}\ntype: %s\nstringData:\n",
		name, metadata, kind)
	for i := 0; i < len(pairs); i += 2 {
		manifest += fmt.Sprintf("  %s: %q\n", pairs[i], pairs[i+1])
	}
	n.kubectl(t, manifest, "apply", "-f", "-")
}

func TestSecretsFromARealAPIServer(t *testing.T) {
	t.Parallel()
	h, n, s, charts := newHome(t), newNamespace(t), newSite(t), newSite(t)
	secret := map[string]string{}
	for _, name := range strings.Fields("pull old team wild tekton argo query charts alice bob tofu netrc bare") {
		secret[name] = lab.Canary()
	}
	const basicAuth = "kubernetes.io/basic-auth"
	n.kubectl(t, "", "create", "secret", "docker-registry", "pull",
		"--docker-server", s.Host, "--docker-username", "ci", "--docker-password", secret["pull"])
	n.secret(t, "old", "kubernetes.io/dockercfg", "", ".dockercfg", fmt.Sprintf(
		`{"https://old.test/v1/": %s, "r.test/team": %s, "*.wild.test": %s}`,
		auth("ci", secret["old"]), auth("ci", secret["team"]), auth("ci", secret["wild"])))
	n.secret(t, "tekton", basicAuth, "annotations: {tekton.dev/git-0: https://tekton.test}", "username", "ci", "password", secret["tekton"]+"\n")
	const argo = "labels: {argocd.argoproj.io/secret-type: repository}"
	n.secret(t, "argo", "Opaque", argo,
		"url", "https://argo.test/team/app.git?private_token="+secret["query"], "username", "ci", "password", secret["argo"])
	n.secret(t, "charts", "Opaque", argo,
		"type", "oci", "url", "oci://"+charts.Host+"/team/app", "username", "ci", "password", secret["charts"])
	n.secret(t, "files", "Opaque", "",
		".git-credentials", storeLine("alice", secret["alice"], s.Host)+storeLine("bob", secret["bob"], s.Host),
		"anything", tokenBlock(s.Host, secret["tofu"]),
		".netrc", "machine netrc.test login ci password "+secret["netrc"])
	n.secret(t, "bare", basicAuth, "", "username", "ci", "password", secret["bare"])
	n.secret(t, "unrelated", "Opaque", "", "color", "blue", "database", "postgres://app:x@db.test/app")

	before := h.snapshot(t)
	first := h.Stdin(n.kubectl(t, "", "get", "secret", "-o", "yaml")).MustFail(t, "credd", h.importArgs("-")...)
	lab.MustContain(t, first.Stderr, n.name+`/bare" has a password, but names no host`, "--host HOST", n.name+"/unrelated")
	writes := h.writes()
	again := h.Stdin(n.kubectl(t, "", "get", "secret", "-o", "json")).MustFail(t, "credd", h.importArgs("-")...)
	if again.Stdout != first.Stdout || h.writes() != writes {
		t.Fatal("the same Secrets as JSON gave other rules, or were written again")
	}
	bare := h.Stdin(n.kubectl(t, "", "get", "secret", "bare", "-o", "yaml")).
		MustRun(t, "credd", h.importArgs("--host", "bare.test", "--client", "docker", "-")...)
	h.mustBeAsBefore(t, before)

	h.WriteConfig(t, h.Proxy.HCL(), first.Stdout, bare.Stdout)
	h.MustRun(t, "credd", "setup")
	h.mustLogInAs(t, use{s, "crane", "ci", secret["pull"]}, use{s, "tofu", "", secret["tofu"]},
		use{charts, "docker", "ci", secret["charts"]},
		use{s, "git", "alice", secret["alice"]}, use{s, "git by name", "bob", secret["bob"]})
	for name, asked := range map[string]string{
		"old": "docker old.test", "team": "docker r.test/team/app", "wild": "docker a.wild.test", "bare": "docker bare.test",
		"tekton": "git tekton.test", "argo": "git argo.test/team/app", "netrc": "git netrc.test",
	} {
		if h.MustRun(t, "credd", strings.Fields("get --client "+asked)...).Line() != secret[name] {
			t.Errorf("%s has another password", asked)
		}
	}
	for _, value := range secret {
		h.MustNotLeak(t, value)
	}
}

func TestAFileOnStdin(t *testing.T) {
	t.Parallel()
	h, password := newHome(t), lab.Canary()
	result := h.Stdin(auths("r.test", auth("ci", password))).MustRun(t, "credd", h.importArgs("-")...)
	lab.MustContain(t, result.Stdout, `rule "r.test"`, `["docker"]`, "writable")
	if h.Vault.Get(t, h.prefix+"/r.test/docker")["password"] != password {
		t.Fatal("the password is not in Vault")
	}

	two := storeLine("ci", lab.Canary(), "git.test")
	list := fmt.Sprintf("kind: Secret\nmetadata: {name: a}\nstringData: {x: %q}\n---\n", two) +
		fmt.Sprintf("kind: Secret\nmetadata: {name: b}\nstringData: {x: %q}\n", storeLine("ci", lab.Canary(), "git.test"))
	result = h.Stdin(list).MustFail(t, "credd", h.importArgs("-")...)
	lab.MustContain(t, result.Stderr, "it differs from a/x:1")
	if result.Stdout != "" {
		t.Fatal("one of two rival Secrets got a rule")
	}
}
