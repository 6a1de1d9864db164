//go:build e2e

package pullsecret

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	kubelet "k8s.io/kubelet/config/v1"
	"sigs.k8s.io/yaml"

	"credd/internal/wire"
	"credd/test/lab"
)

func shipped(t *testing.T, name string) string {
	t.Helper()
	return lab.ReadFile(t, filepath.Join(lab.Checkout(t), "packaging/kubelet", name))
}

// value returns what follows "name=" on a line of a unit, or of a list of flags.
func value(t *testing.T, text, name string) string {
	t.Helper()
	match := regexp.MustCompile("(?m)^" + name + "=(.+)$").FindStringSubmatch(text)
	if match == nil {
		t.Fatalf("nothing sets %s", name)
	}
	return match[1]
}

// TestNode follows the docs with the shipped files, under a root folder of its
// own. It then does what systemd and the kubelet would do with what is there.
func TestNode(t *testing.T) {
	t.Parallel()
	vault, clusterCA, root := lab.SharedVault(t), lab.NewCA(t), lab.Dir(t)
	here := strings.NewReplacer(
		"/etc/", root+"/etc/", "/run/", root+"/run/", "/var/", root+"/var/",
		"https://vault.example.com:8200", vault.Addr,
		"systemctl enable --now", "test -f "+root+"/etc/systemd/system/credd-node.service #").Replace
	logins := map[string]login{
		"registry.example.com": {Username: "registry", Password: lab.Canary()},
		"docker.io":            {Username: "docker-hub", Password: lab.Canary()},
	}
	for _, l := range logins {
		vault.Put(t, "secret/nodes/"+l.Username, lab.Data{"username": l.Username, "password": l.Password})
	}

	t.Cleanup(func() { vault.Delete(t, "sys/auth/cert") })
	node := lab.NewUser(t)
	for _, name := range []string{"node.hcl", "credential-provider.yaml", "credd-node.service"} {
		node.WriteFile(t, "packaging/kubelet/"+name, here(shipped(t, name)))
	}
	node.WriteFile(t, "cluster-ca.pem", lab.ReadFile(t, clusterCA.File))
	node.WriteFile(t, "vault-ca.pem", lab.ReadFile(t, vault.CA.File))
	scripts := lab.Examples(t, page, "sh", 5)[2:]
	if admin := node.Env(vault.Env(vault.RootToken)...).MustRun(t, "sh", "-ec", here(scripts[0])); strings.Contains(admin.Stderr, "credd:") {
		t.Errorf("the policy is a guess: %s", admin)
	}
	node.MustRun(t, "sh", "-ec", here(scripts[1]))

	// credd starts before a new node's kubelet has got its certificate.
	unit := lab.ReadFile(t, root+"/etc/systemd/system/credd-node.service")
	socket := value(t, unit, "Environment")
	if filepath.Dir(socket) != "CREDD_SOCKET="+root+"/run/"+strings.Fields(value(t, unit, "RuntimeDirectory"))[0] {
		t.Error("the socket is outside the only folder that the unit may write")
	}
	service := node.Env(socket)
	daemon := service.Start(t, "sh", "-c", "exec "+value(t, unit, "ExecStart"))
	service.Env(fmt.Sprint("MAINPID=", daemon.Pid())).MustRun(t, "sh", "-c", value(t, unit, "ExecStartPost"))
	cert := clusterCA.Issue(t, "system:node:worker-1")
	lab.WriteFile(t, root+"/var/lib/kubelet/pki/kubelet-client-current.pem", lab.ReadFile(t, cert.CertFile)+lab.ReadFile(t, cert.KeyFile))
	service.MustRun(t, "credd", "ready", "--vault", "--wait", "60s")

	flags := here(lab.Examples(t, page, "text", 1)[0])
	p := readProvider(t, value(t, flags, "--image-credential-provider-config"))
	caller := lab.NewUserWithoutCredd(t)
	for _, v := range p.Env {
		caller = caller.Env(v.Name + "=" + v.Value)
	}
	binary := filepath.Join(value(t, flags, "--image-credential-provider-bin-dir"), p.Name)
	for _, host := range p.MatchImages {
		input := request(t, host+"/acme/app", "")
		reply := decodeReply(t, caller.Stdin(input).Run(t, binary, p.Args...))
		if got, ok := reply.Auth[host]; !ok || got != logins[host] || reply.APIVersion != p.APIVersion {
			t.Errorf("%s got the login of %q in %s", host, got.Username, reply.APIVersion)
		}
	}

	// Zero would mean Vault's default, of 768 hours.
	life, _ := vault.Read(t, "auth/cert/certs/node").Data["token_ttl"].(float64)
	if life == 0 || life > time.Hour.Seconds() {
		t.Errorf("a node's token lives for %v s", life)
	}

	status := decodeStrictly[wire.StatusReport](t, []byte(service.MustRun(t, "credd", "status", "--json").Stdout))
	for _, r := range status.Config.Rules {
		if !slices.Contains(p.MatchImages, r.Pattern) {
			t.Errorf("matchImages lacks the rule %s", r.Pattern)
		}
	}
	if len(status.Config.Rules) != len(logins) {
		t.Errorf("the config has %d rules, want %d", len(status.Config.Rules), len(logins))
	}
}

func readProvider(t *testing.T, file string) kubelet.CredentialProvider {
	t.Helper()
	text, err := os.ReadFile(file)
	lab.Must(t, err)
	text, err = yaml.YAMLToJSONStrict(text)
	lab.Must(t, err)
	config := decodeStrictly[kubelet.CredentialProviderConfig](t, text)
	if config.GroupVersionKind() != kubelet.SchemeGroupVersion.WithKind("CredentialProviderConfig") ||
		len(config.Providers) != 1 || config.Providers[0].DefaultCacheDuration == nil {
		t.Fatalf("want a CredentialProviderConfig with one provider and its defaultCacheDuration: %s", text)
	}
	return config.Providers[0]
}
