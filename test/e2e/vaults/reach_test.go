//go:build e2e

package vaults

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"testing"

	"credd/test/lab"
)

// admitOnly makes the rig's proxy a gateway, which sends whoever it does not admit
// to a sign-in host. It returns that host.
func (r rig) admitOnly(t *testing.T, admits func(*http.Request) bool) *lab.Proxy {
	t.Helper()
	signIn := r.Vault.Proxy(t)
	signIn.Fail(t, http.StatusUnauthorized)
	r.Proxy.Handle(t, func(w http.ResponseWriter, req *http.Request) {
		if admits(req) {
			r.Proxy.Forward(w, req)
		} else {
			http.Redirect(w, req, signIn.Addr+"/v1/sign-in", http.StatusFound)
		}
	})
	return signIn
}

func hasHeader(name, value string) func(*http.Request) bool {
	return func(req *http.Request) bool { return req.Header.Get(name) == value }
}

// tunnel starts an HTTP proxy that takes a login, and leads every CONNECT to the rig's Vault.
func (r rig) tunnel(t *testing.T) (url string) {
	t.Helper()
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("Proxy-Authorization") != "Basic "+lab.BasicAuth("me", "pw") {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		far, err := net.Dial("tcp", strings.TrimPrefix(r.Proxy.Addr, "https://"))
		if err != nil {
			return
		}
		defer far.Close()
		near, _, err := http.NewResponseController(w).Hijack()
		if err != nil {
			return
		}
		defer near.Close()
		_, _ = io.WriteString(near, "HTTP/1.1 200 OK\r\n\r\n")
		go func() { _, _ = io.Copy(near, far) }()
		_, _ = io.Copy(far, near)
	}))
	t.Cleanup(server.Close)
	return strings.Replace(server.URL, "//", "//me:pw@", 1)
}

func (r rig) caText(t *testing.T) string {
	t.Helper()
	text, err := os.ReadFile(r.Vault.CA.File)
	lab.Must(t, err)
	return string(text)
}

// keyedHelper installs a token helper that has the user's token under one spelling of VAULT_ADDR.
func (r rig) keyedHelper(t *testing.T, address string) {
	t.Helper()
	lab.Must(t, os.Rename(r.Path(".vault-token"), r.Path("kept")))
	helper := r.WriteFile(t, "helper", fmt.Sprintf("#!/bin/sh\n[ \"$VAULT_ADDR\" != %q ] || printf %%s \"$(cat %q)\"\n", address, r.Path("kept")))
	lab.Must(t, os.Chmod(helper, 0o700))
	r.WriteFile(t, ".vault", fmt.Sprintf("token_helper = %q\n", helper))
}

// Each case returns variables without which Vault cannot be reached.
var environments = map[string]func(*testing.T, rig) []string{
	"headers": func(t *testing.T, r rig) []string {
		r.admitOnly(t, hasHeader("X-Gateway-Key", "open sesame"))
		return []string{`VAULT_HEADERS={"x-gateway-key": "open sesame"}`}
	},
	"a proxy": func(t *testing.T, r rig) []string {
		return []string{"VAULT_ADDR=https://" + lab.FreeAddr(t), "VAULT_PROXY_ADDR=" + r.tunnel(t), "NO_PROXY=*"}
	},
	"a proxy, by its older name": func(t *testing.T, r rig) []string {
		return []string{"VAULT_ADDR=https://" + lab.FreeAddr(t), "VAULT_HTTP_PROXY=" + r.tunnel(t)}
	},
	"the CA as a file, before the other two": func(t *testing.T, _ rig) []string {
		other := lab.NewCA(t).File
		text, err := os.ReadFile(other)
		lab.Must(t, err)
		return []string{"VAULT_CAPATH=" + lab.Dir(t), "VAULT_CACERT_BYTES=" + string(text)}
	},
	"the CA in a subfolder, before bytes": func(t *testing.T, r rig) []string {
		r.WriteFile(t, "cas/company/root.pem", r.caText(t))
		text, err := os.ReadFile(lab.NewCA(t).File)
		lab.Must(t, err)
		return []string{"VAULT_CACERT=", "VAULT_CAPATH=" + r.Path("cas"), "VAULT_CACERT_BYTES=" + string(text)}
	},
	"the CA as bytes": func(t *testing.T, r rig) []string {
		return []string{"VAULT_CACERT=", "VAULT_CACERT_BYTES=" + r.caText(t)}
	},
	"a client certificate": func(t *testing.T, r rig) []string {
		r.admitOnly(t, func(req *http.Request) bool { return len(req.TLS.PeerCertificates) > 0 })
		cert := lab.NewCA(t).Issue(t, "me")
		return []string{"VAULT_CLIENT_CERT=" + cert.CertFile, "VAULT_CLIENT_KEY=" + cert.KeyFile}
	},
	"a namespace": func(t *testing.T, r rig) []string {
		r.admitOnly(t, func(req *http.Request) bool { return strings.Trim(req.Header.Get("X-Vault-Namespace"), "/") == "team" })
		return []string{"VAULT_NAMESPACE=team"}
	},
	"a final slash, on which a token helper keys": func(t *testing.T, r rig) []string {
		r.keyedHelper(t, r.Proxy.Addr+"/")
		return []string{"VAULT_ADDR=" + r.Proxy.Addr + "/"}
	},
}

func TestCreddReachesVaultWhereverTheVaultCommandDoes(t *testing.T) {
	t.Parallel()
	for name, environment := range environments {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			password := r.Put(t, "h")
			r.VaultLogin(t)
			user := r.Env(environment(t, r)...)
			read := []string{lab.Tool(t, "vault"), "kv", "get", "-field=password", r.KV + "/h"}
			if user.MustRun(t, "env", read...).Line() != password {
				t.Fatal("the vault command did not read the password")
			}
			run := []string{"run", "--rule=h.test=" + r.KV + "/h"}
			if user.MustRun(t, "credd", append(run, "credd", "get", "h.test")...).Line() != password {
				t.Error("credd did not read the password")
			}
			if user.MustRun(t, "credd", append(append(run, "--pass-vault-token"), read...)...).Line() != password {
				t.Error("the vault command did not read the password with what credd passed on")
			}

			t.Cleanup(func() { r.Run(t, "credd", "stop") })
			user.MustRun(t, "credd", "setup", run[1])
			if user.MustRun(t, "credd", "get", "h.test").Line() != password {
				t.Error("the daemon that started by itself did not read the password")
			}
		})
	}
}

func TestADaemonThatStartsByItselfTakesOnlyItsOwnVaultsHeaders(t *testing.T) {
	r := newRig(t)
	password, key := r.Put(t, "h"), lab.Canary()
	r.VaultLogin(t)
	signIn := r.admitOnly(t, hasHeader("X-Key", key))
	t.Cleanup(func() { r.Run(t, "credd", "stop") })
	shell := r.Env(`VAULT_HEADERS={"X-Key": "` + key + `"}`)
	shell.MustRun(t, "credd", "setup", "--rule=h.test="+r.KV+"/h")
	r.MustRun(t, "credd", "stop")

	// The key is that of another Vault's gateway, for all that credd knows.
	shell.Env("VAULT_ADDR=https://"+lab.FreeAddr(t)).MustFail(t, "credd", "get", "no-rule.test")
	lab.MustContain(t, shell.MustFail(t, "credd", "get", "h.test").Stderr, "redirect (status 302)", "`headers`", "`credd stop`")
	if calls := signIn.Calls(); len(calls) > 0 {
		t.Errorf("the sign-in host got %v", calls)
	}

	mustGet := func(user lab.User) {
		t.Helper()
		r.MustRun(t, "credd", "stop")
		if user.MustRun(t, "credd", "get", "h.test").Line() != password {
			t.Error("not the password")
		}
		r.MustNotLeak(t, key)
	}
	mustGet(shell)
	r.configure(t, strings.Replace(r.Proxy.HCL(), "}", `headers = { "X-Key" = env.GATEWAY_KEY }`+"\n}", 1), lab.Rule("h.test", r.KV+"/h"))
	mustGet(r.Env("GATEWAY_KEY=" + key))
}

func TestDoctorNamesAVariableThatIsIgnored(t *testing.T) {
	r := newRig(t)
	r.VaultLogin(t)
	r.serve(t, r.Proxy.HCL(), lab.Rule("h.test", r.KV+"/h"))
	report := r.Env("VAULT_SKIP_VERIFY=1").Run(t, "credd", "doctor").Stdout
	lab.MustContain(t, report, "VAULT_SKIP_VERIFY is set, and credd ignores it")
	if strings.Contains(report, "VAULT_ADDR is set") {
		t.Error("doctor names a variable that counts")
	}
}

func TestTheHintForAnUnknownCAWorksForADaemonThatStartedByItself(t *testing.T) {
	t.Parallel()
	for name, follow := range map[string]func(*testing.T, rig){
		"set ca_cert in the config's vault block": func(t *testing.T, r rig) {
			r.configure(t, r.Proxy.HCL(), lab.Rule("h.test", r.KV+"/h"))
		},
		"then run `credd stop`": func(t *testing.T, r rig) {
			lab.WriteFile(t, r.Getenv("SSL_CERT_FILE"), r.caText(t))
			r.MustRun(t, "credd", "stop")
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			password := r.Put(t, "h")
			r.VaultLogin(t)
			r.User = r.Env("SSL_CERT_FILE="+r.WriteFile(t, "system.pem", ""), "SSL_CERT_DIR="+lab.Dir(t))
			r.configure(t, fmt.Sprintf("vault { address = %q }", r.Proxy.Addr), lab.Rule("h.test", r.KV+"/h"))
			t.Cleanup(func() { r.Run(t, "credd", "stop") })
			lab.MustContain(t, r.MustFail(t, "credd", "get", "h.test").Stderr, "unknown authority", name)
			follow(t, r)
			lab.Eventually(t, "the password", func() bool { return r.Run(t, "credd", "get", "h.test").Line() == password })
		})
	}
}
