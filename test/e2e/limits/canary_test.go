//go:build e2e && linux

package limits

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"credd/test/lab"
	"credd/test/lab/load"
)

func newTalkativeRig(t *testing.T) *rig {
	t.Helper()
	r := newRig(t)
	r.logLevel = "debug"
	return r
}

// askAll asks for a host as each client, and returns how many failed.
func (r *rig) askAll(t *testing.T, host string) (failed int) {
	t.Helper()
	for _, got := range []lab.Result{
		r.gitGet(t, host),
		r.Stdin(host).Run(t, "docker-credential-vault", "get"),
		r.Run(t, "tofu-credentials-vault", "get", host),
	} {
		if strings.Contains(got.Stderr, "credd: ") {
			failed++
		}
	}
	return failed
}

// mustShow runs a command of credd's, as text and as JSON. Each must print
// what shows that it did its job, and none of the secrets.
func (r *rig) mustShow(t *testing.T, proof string, secrets []string, args ...string) {
	t.Helper()
	for _, got := range []lab.Result{r.Run(t, "credd", args...), r.Run(t, "credd", append(args, "--json")...)} {
		mustHide(t, got.Command, got.Stdout+got.Stderr, proof, secrets)
	}
}

func mustHide(t *testing.T, where, text, proof string, secrets []string) {
	t.Helper()
	if !strings.Contains(text, proof) {
		lab.Fatalf(t, "%s does not mention %q:\n%.2000s", where, proof, lab.Redact(text))
	}
	for line := range strings.Lines(text) {
		for _, secret := range secrets {
			if lab.Reveals(line, secret) {
				t.Errorf("%s has a secret: %.500s", where, lab.Redact(line))
			}
		}
	}
}

// mustNotTell looks in all that credd can be made to print, and last in the
// trace of a daemon that is made to crash.
func (r *rig) mustNotTell(t *testing.T, secrets ...string) {
	t.Helper()
	r.mustShow(t, "example.test", secrets, "status")
	r.mustShow(t, "login", secrets, "doctor")
	mustHide(t, "the metrics", load.Metrics(t, r.metrics), "credd_requests_total", secrets)
	r.daemon.Signal(t, syscall.SIGQUIT)
	r.daemon.Wait(t)
	mustHide(t, "the log", r.daemon.Log(), "level=DEBUG", secrets)
	mustHide(t, "the trace", r.daemon.Log(), "goroutine 1 ", nil)
	r.MustNotLeak(t, secrets...)
}

func TestAMalformedSecretIsNotQuoted(t *testing.T) {
	t.Parallel()
	r := newTalkativeRig(t)
	encoded := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	canary := lab.Canary()
	malformed := map[string]lab.Data{
		"no-field":       {"pw": canary},
		"two-tokens":     {"token": canary, "pat": canary + "2"},
		"object":         {"password": lab.Data{canary: canary}},
		"list":           {"password": []string{canary}},
		"object-user":    {"password": canary, "username": lab.Data{canary: canary}},
		"two-lines":      {"password": canary + "\n" + canary},
		"nul":            {"password": canary + "\x00"},
		"docker-syntax":  {"config.json": `{"auths": {"docker-syntax.example.test": ` + canary},
		"docker-type":    {"config.json": `{"auths": "` + canary + `"}`},
		"docker-base64":  {"auths": lab.Data{"docker-base64.example.test": lab.Data{"auth": canary + "!"}}},
		"docker-colon":   {"auths": lab.Data{"docker-colon.example.test": lab.Data{"auth": encoded(canary)}}},
		"docker-wrapped": {".dockerconfigjson": encoded(encoded(`{"auths": "` + canary + `"}`))},
		"git-line":       {".git-credentials": canary},
		"git-user":       {".git-credentials": "https://" + canary + "@git-user.example.test"},
		"tofu-syntax":    {".tofurc": `credentials "tofu-syntax.example.test" { token = "` + canary},
		"tofu-variable":  {".tofurc": `credentials "tofu-variable.example.test" { token = ` + canary + ` }`},
		"tofu-json":      {"credentials.tfrc.json": `{"credentials": {"tofu-json.example.test": {"token": ` + canary + `}}}`},
	}
	var rules []string // doctor tries only the rules whose path is fixed
	for name, secret := range malformed {
		r.Vault.Put(t, r.KV+"/"+name, secret)
		rules = append(rules, fmt.Sprintf(`rule "%s.example.test" { path = "%s/%s" }`, name, r.KV, name))
	}
	r.serve(t, rules...).mustAnswer(t)
	secrets := []string{canary, r.password, r.Getenv("VAULT_TOKEN")}

	for name := range malformed {
		host := name + ".example.test"
		if r.askAll(t, host) == 0 {
			t.Errorf("no client found fault with %s", name)
		}
		client, _, _ := strings.Cut(name, "-")
		if client != "docker" && client != "tofu" {
			client = "git"
		}
		r.mustShow(t, host, secrets, "explain", "--client", client, host)
	}
	r.mustShow(t, "password", secrets, "explain", goodHost)
	r.mustNotTell(t, secrets...)
}

func TestWhatACallerSendsIsNotQuoted(t *testing.T) {
	t.Parallel()
	r, canary := newTalkativeRig(t).serve(t), lab.Canary()
	for _, c := range []struct{ command, input string }{
		{"git-credential-vault get", "url=https://u:CANARY@good.example.test/"},
		{"git-credential-vault get", "protocol=https\nhost=good.example.test\npath=CANARY\nstate[]=credd:CANARY"},
		{"git-credential-vault get", "protocol=CANARY\nhost=good.example.test:CANARY"},
		{"git-credential-vault store", "CANARY"},
		{"git-credential-vault erase", "protocol=https\nhost=good.example.test\nusername=CANARY\npassword=CANARY"},
		{"docker-credential-vault get", "https://u:CANARY@good.example.test"},
		{"docker-credential-vault store", `{"ServerURL":"good.example.test","Username":"CANARY","Secret":"CANARY"}`},
		{"docker-credential-vault store", `{"ServerURL":"u:CANARY@other.test","Username":"u","Secret":"CANARY"}`},
		{"docker-credential-vault store", `{"Secret":CANARY}`},
		{"tofu-credentials-vault store good.example.test", `{"token":"CANARY"}`},
		{"tofu-credentials-vault store other.test", `{"token":["CANARY"]}`},
	} {
		words := strings.Fields(c.command)
		r.Stdin(strings.ReplaceAll(c.input, "CANARY", canary)).Run(t, words[0], words[1:]...)
	}
	// tofu's own file is the one place for a token that Vault does not take.
	lab.Must(t, os.Remove(r.Path(".terraform.d/credentials.tfrc.json")))
	stranger := r.connect(t)
	_, err := io.WriteString(stranger, canary)
	lab.Must(t, err)
	mustBeTold(t, stranger, "protocol")
	r.mustNotTell(t, canary, strings.ToLower(canary), r.password)
}

func httpReply(status int, header, body string) string {
	return fmt.Sprintf("HTTP/1.1 %d CANARY\r\n%sContent-Length: %d\r\n\r\n%s", status, header, len(body), body)
}

// hostileReplies are raw HTTP, with the canary wherever it may be quoted from.
func hostileReplies(canary string) map[string]string {
	fill := strings.NewReplacer("CANARY", canary).Replace
	reply := func(status int, body string) string { return fill(httpReply(status, "", fill(body))) }
	replies := map[string]string{
		"html":          reply(200, "<html>CANARY</html>"),
		"bare-string":   reply(200, `"CANARY"`),
		"cut-json":      reply(200, `{"data":{"password":"CANARY`),
		"wrong-types":   reply(200, `{"data":"CANARY","lease_duration":"CANARY","auth":"CANARY"}`),
		"warnings":      reply(200, `{"warnings":["CANARY"],"wrap_info":{"token":"CANARY"}}`),
		"odd-data":      reply(200, `{"data":{"type":"CANARY","path":"CANARY","pw":"CANARY"},"lease_id":"CANARY"}`),
		"deep":          reply(200, `{"data":`+strings.Repeat(`{"CANARY":`, 20_000)),
		"huge":          reply(200, `{"data":{"password":"`+strings.Repeat("CANARY", 100_000)+`"}}`),
		"huge-error":    reply(500, strings.Repeat("CANARY", 100_000)),
		"text-error":    reply(400, "CANARY"),
		"not-http":      fill("CANARY\r\n\r\n"),
		"bad-status":    fill("HTTP/1.1 CANARY\r\n\r\n"),
		"bad-header":    fill("HTTP/1.1 200 OK\r\nCANARY\r\n\r\n"),
		"bad-length":    fill("HTTP/1.1 200 OK\r\nContent-Length: CANARY\r\n\r\n"),
		"bad-encoding":  fill("HTTP/1.1 200 OK\r\nTransfer-Encoding: CANARY\r\n\r\n"),
		"bad-chunk":     fill("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\nCANARY\r\n"),
		"bad-trailer":   fill("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n0\r\nCANARY\r\n\r\n"),
		"cut-body":      fill("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nCANARY"),
		"bad-gzip":      fill(httpReply(200, "Content-Encoding: gzip\r\n", canary)),
		"huge-header":   fill(httpReply(200, "X-Pad: "+strings.Repeat("CANARY", 10_000)+"\r\n", "")),
		"bad-redirect":  fill(httpReply(307, "Location: ://CANARY\r\n", "")),
		"self-redirect": fill(httpReply(307, "Location: /v1/CANARY\r\n", "")),
		"past-the-end":  reply(200, "{}") + canary,
	}
	for _, status := range []int{400, 403, 404, 412, 429, 500, 503} {
		replies[fmt.Sprint("errors-", status)] = reply(status, `{"errors":["permission denied: CANARY"],"data":{"error":"CANARY"}}`)
	}
	return replies
}

func TestAHostileVaultIsNotQuoted(t *testing.T) {
	t.Parallel()
	// Each is the start of the path whose calls are answered falsely.
	for stage, prefix := range map[string]string{"login": "auth/", "mount": "sys/", "read": "kv", "mint": "transit"} {
		t.Run(stage, func(t *testing.T) {
			t.Parallel()
			r, canary := newTalkativeRig(t), lab.Canary()
			mount := r.KV
			if stage == "mint" {
				mount = r.Vault.Mount(t, "transit")
			}
			login := r.Vault.JWTAuth(t, lab.Grant{Policies: []string{r.Vault.ReadPolicy(t, mount)}})
			proxy, jwtFile := r.Vault.Proxy(t), lab.TempFile(t, "jwt", "")
			r.User = r.Unset("VAULT_TOKEN").Env(proxy.Env("")...)
			r.serve(t, fmt.Sprintf("auth \"jwt\" {\n  mount = %q\n  role = %q\n  jwt_file = %q\n}", login.Mount, login.Role, jwtFile),
				fmt.Sprintf(`rule "*.hostile.test" { path = "%s/${host}" }`, mount),
				fmt.Sprintf(`rule "hostile.test" { path = "%s/fixed" }`, mount))

			secrets := []string{canary}
			for name, reply := range hostileReplies(canary) {
				if stage == "login" && strings.HasPrefix(name, "errors-") {
					continue // the reason for a refused login is shown
				}
				// An answer ends the outage of the last reply, in which calls are held back.
				proxy.Handle(t, lie(proxy, "/v1/"+prefix, httpReply(400, "", `{"errors":[]}`)))
				lab.Eventually(t, "a call to be answered", func() bool {
					lab.WriteFile(t, jwtFile, login.Sign(t, lab.Patience))
					before := proxy.Count(prefix)
					r.Run(t, "credd", "get", lab.Unique("answered")+".hostile.test")
					return proxy.Count(prefix) > before
				})
				proxy.Handle(t, lie(proxy, "/v1/"+prefix, reply))
				jwt := login.Sign(t, lab.Patience) // a new one ends the pause after a failed login
				lab.WriteFile(t, jwtFile, jwt)
				host, calls := name+".hostile.test", proxy.Count(prefix)
				if failed := r.askAll(t, host); failed < 3 && name != "errors-404" || proxy.Count(prefix) == calls {
					t.Errorf("%s: %d of 3 clients failed, after %d false replies", name, failed, proxy.Count(prefix)-calls)
				}
				secrets = append(secrets, jwt)
				r.mustShow(t, host, secrets, "explain", host)
			}
			if token := proxy.Calls()[len(proxy.Calls())-1].Token(); token != "" {
				secrets = append(secrets, token)
			}
			r.mustNotTell(t, secrets...)
		})
	}
}

// lie answers the calls under prefix with raw bytes, and forwards the rest.
func lie(proxy *lab.Proxy, prefix, reply string) http.HandlerFunc {
	return func(w http.ResponseWriter, req *http.Request) {
		if !strings.HasPrefix(req.URL.Path, prefix) {
			proxy.Forward(w, req)
		} else if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			_, _ = io.WriteString(conn, reply) // credd hangs up on the long ones
			conn.Close()
		}
	}
}
