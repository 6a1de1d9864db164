//go:build e2e

package ssh

import (
	"fmt"
	"strings"
	"testing"

	"credd/test/lab"
)

func TestCloneWithStoredKey(t *testing.T) {
	t.Parallel()
	w, remote, key := newWorld(t), newRemote(t), lab.NewSSHKey(t)
	w.WriteConfig(t, w.store(t, "deploy", key.Private))
	daemon := w.Serve(t, "--log-level", "debug")

	remote.mustRefuse(t, w.User)
	remote.Authorize(t, key.Public)
	remote.mustClone(t, w.User)
	remote.mustRefuse(t, w.Unset("SSH_AUTH_SOCK"))

	if reads := w.Proxy.Count(w.KV + "/"); reads != 1 {
		t.Errorf("two connections made %d reads, want 1", reads)
	}
	w.mustHoldNoKey(t, key)
	daemon.Stop(t).Must(t)
	w.mustHoldNoKey(t, key)
}

func TestTofuConnectionLogsIn(t *testing.T) {
	t.Parallel()
	w, server, key := newWorld(t), lab.NewSSHServer(t), lab.NewSSHKey(t, "-t", "rsa", "-b", "2048")
	w.serve(t, forwarding(w.store(t, "admin", key.Private)))
	server.Authorize(t, key.Public)

	// The server runs nothing but git, so the login is as far as tofu can get.
	tofu := w.provision(t, "tofu", server.Host, server.User)
	lab.Eventually(t, "tofu to log in", func() bool { return strings.Contains(server.Process.Log(), "Accepted publickey") })
	tofu.Kill()
	w.mustHoldNoKey(t, key)
}

func TestEveryKeyTypeAndForm(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	forms := map[string]func(string) string{
		"as-is":           func(s string) string { return s },
		"no-newline":      strings.TrimSpace,
		"crlf":            func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"crlf-no-newline": func(s string) string { return strings.ReplaceAll(strings.TrimSpace(s), "\n", "\r\n") },
	}
	keys := map[string]lab.SSHKey{
		"ed25519":       lab.NewSSHKey(t),
		"ed25519-pkcs8": opensslKey(t, w.User, "genpkey", "-algorithm", "ed25519"),
		"p256":          lab.NewSSHKey(t, "-t", "ecdsa"),
		"p256-ecparam":  opensslKey(t, w.User, "ecparam", "-genkey", "-name", "prime256v1"),
		"p384-pem":      lab.NewSSHKey(t, "-t", "ecdsa", "-b", "384", "-m", "PEM"),
		"p521-pkcs8":    lab.NewSSHKey(t, "-t", "ecdsa", "-b", "521", "-m", "PKCS8"),
		"rsa":           lab.NewSSHKey(t, "-t", "rsa", "-b", "2048"),
		"rsa-pem":       lab.NewSSHKey(t, "-t", "rsa", "-b", "2048", "-m", "PEM"),
		"rsa-pkcs8":     lab.NewSSHKey(t, "-t", "rsa", "-b", "2048", "-m", "PKCS8"),
	}
	var config, names, lines, publicKeys []string
	for kind, key := range keys {
		publicKeys = append(publicKeys, key.Public)
		for form, write := range forms {
			name := kind + "-" + form
			config, names = append(config, w.store(t, name, write(key.Private))), append(names, name)
			lines = append(lines, strings.Join(append(strings.Fields(key.Public)[:2], name), " "))
		}
	}
	w.serve(t, config...)
	w.mustList(t, names...)
	if got, want := w.MustRun(t, "ssh-add", "-L").Line(), strings.Join(lines, "\n"); got != want {
		t.Fatalf("the agent lists\n%s\nwant\n%s", got, want)
	}

	remote := newRemote(t)
	remote.Authorize(t, publicKeys...)
	only := func(kind string) string {
		return "-o IdentitiesOnly=yes -i " + lab.TempFile(t, "key.pub", keys[kind].Public)
	}
	for kind := range keys {
		remote.mustClone(t, w.User, only(kind))
	}
	for _, algorithm := range []string{"rsa-sha2-256", "rsa-sha2-512"} {
		remote.mustClone(t, w.User, only("rsa"), "-o PubkeyAcceptedAlgorithms="+algorithm)
	}
}

// opensslKey makes a key in a form that ssh-keygen does not write.
func opensslKey(t *testing.T, user lab.User, args ...string) lab.SSHKey {
	t.Helper()
	file := lab.Dir(t) + "/key"
	user.MustRun(t, lab.Tool(t, "openssl"), append(args, "-out", file)...)
	user.MustRun(t, "chmod", "600", file)
	return lab.SSHKey{File: file, Private: lab.Hide(lab.ReadFile(t, file)), Public: user.MustRun(t, "ssh-keygen", "-y", "-f", file).Line()}
}

func TestKeyFields(t *testing.T) {
	t.Parallel()
	w, key, v1 := newWorld(t), lab.NewSSHKey(t), lab.SharedVault(t).MountKV(t, 1)
	w.User = w.Env("VAULT_TOKEN=" + w.Vault.Reader(t, w.KV, v1))
	w.Vault.Put(t, v1+"/a", lab.Data{"private_key": key.Private, "port": 22})
	w.Vault.Put(t, w.KV+"/b", lab.Data{"SSH_PRIVATE_KEY": key.Private, "private_key": "for something else"})
	w.Vault.Put(t, w.KV+"/c", lab.Data{"private_key": "for something else", "keys": lab.Data{"id": key.Private}})
	w.serve(t, storedKey("v1", v1+"/a"), storedKey("upper", w.KV+"/b"),
		fmt.Sprintf("ssh_key \"named\" {\n path = \"%s/c\"\n key = data.keys.id\n}", w.KV))
	w.mustList(t, "v1", "upper", "named")
}

func TestKeyWithPassphrase(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	keys := map[string]lab.SSHKey{
		"openssh": lab.NewSSHKey(t, "-N", "open sesame", "-a", "1"),
		"pem":     lab.NewSSHKey(t, "-N", "open sesame", "-t", "ecdsa", "-m", "PEM"),
		"pkcs8":   lab.NewSSHKey(t, "-N", "open sesame", "-t", "ecdsa", "-m", "PKCS8"),
	}
	var config []string
	for name, key := range keys {
		config = append(config, w.store(t, name, key.Private))
	}
	w.serve(t, config...)
	w.mustList(t)
	for name, key := range keys {
		w.mustReport(t, name, "passphrase", "ssh-keygen -p", "credd.hcl:")
		w.mustHoldNoKey(t, key)
	}
}

func TestBrokenKeysDoNotHideTheOthers(t *testing.T) {
	t.Parallel()
	w, remote, good, cut := newWorld(t), newRemote(t), lab.NewSSHKey(t), lab.NewSSHKey(t)
	garbage := lab.Canary()
	w.Vault.Put(t, w.KV+"/no-field", lab.Data{"id_rsa": cut.Private})
	w.serve(t,
		storedKey("missing", w.KV+"/missing"),
		storedKey("denied", "secret/not/ours"),
		storedKey("no-field", w.KV+"/no-field"),
		w.store(t, "garbage", garbage),
		w.store(t, "good", good.Private),
		w.store(t, "public", cut.Public),
		w.store(t, "cut", cut.Private[:200]),
		signedKey("sign-at-kv", w.KV+"/good", "git"))

	remote.Authorize(t, good.Public)
	remote.mustClone(t, w.User)
	w.mustList(t, "good")
	for name, says := range map[string]string{
		"missing": "nothing at", "denied": "Vault denied", "no-field": "id_rsa",
		"garbage": "not a private key", "public": "not a private key", "cut": "not a private key", "sign-at-kv": "KV",
	} {
		w.mustReport(t, name, says)
	}
	w.MustNotLeak(t, garbage)
	w.mustHoldNoKey(t, good, cut)
}
