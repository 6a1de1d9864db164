//go:build e2e

package cloud

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
)

func TestSecretsOfOnePathComeFromOneLease(t *testing.T) {
	w := newWorld(t)
	const life = 3 * time.Second
	minter := w.Vault.Minter(t, life, time.Hour)
	ca := "-----BEGIN CERTIFICATE-----\r\n  " + lab.Canary() + "\n\n-----END CERTIFICATE-----\n"
	w.Vault.Put(t, w.KV+"/ci/database", lab.Data{"ca": ca})
	command := w.here(strings.NewReplacer(
		"database/creds/app#username", minter.Path+"#token_id",
		"database/creds/app#password", "/"+minter.Path+"/#token").Replace(commandExample(t, secretCommand)))
	words := strings.Fields(strings.ReplaceAll(command, `\`, ""))
	w.allowOnly(t, words[2:len(words)-2]...)
	lab.Must(t, os.Chmod(w.WriteFile(t, "migrate", `#!/bin/sh
printf '%s|%s|%s' "$PGUSER" "$PGPASSWORD" "$TF_VAR_ca"
until [ -e finish ]; do sleep 0.1; done
`), 0o755))

	run := w.Start(t, "sh", "-ec", command)
	run.Await(t, func() bool {
		mints := minter.Mints()
		return len(mints) > 0 && time.Since(mints[0].Minted) > life+time.Second
	})
	mints := minter.Mints()
	if len(mints) != 1 || !mints[0].Live() {
		t.Fatalf("after the lease's first life the mints are %v", mints)
	}
	w.WriteFile(t, "finish", "")
	if run.Wait(t).Must(t).Stdout != mints[0].ID+"|"+mints[0].Token+"|"+ca {
		t.Error("the command got other values")
	}
	lab.Eventually(t, "the lease to be revoked", func() bool { return !minter.Live(mints[0].Token) })
	w.MustNotLeak(t, mints[0].Token, ca)
}

func TestSecretValues(t *testing.T) {
	w := newWorld(t)
	hidden := lab.Canary()
	w.Vault.Put(t, w.KV+"/app", lab.Data{
		"line": "$(one) \n", "port": 123456789012345, "empty": "", "tls.crt": "dotted", "list": []string{"a"},
		"outer": lab.Data{"inner": "nested"}, "unset": nil, "nul": hidden + "\x00", "big": strings.Repeat("x", 128<<10),
	})
	args, want := []string{"run"}, ""
	for i, c := range [][2]string{
		{"line", "$(one) "}, {"port", "123456789012345"}, {"empty", ""},
		{"tls.crt", "dotted"}, {"list", `["a"]`}, {"outer.inner", "nested"},
	} {
		args = append(args, fmt.Sprintf("--secret=V%d=%s/app#%s", i, w.KV, c[0]))
		want += c[1] + "\n"
	}
	got := w.Env("V0=inherited").MustRun(t, "credd", append(args, "printenv", "V0", "V1", "V2", "V3", "V4", "V5")...)
	if got.Stdout != want {
		t.Errorf("got %q, want %q", got.Stdout, want)
	}

	for reference, reasons := range map[string][]string{
		"/app#pasword": {`no field "pasword"`, `"line"`, `"outer"`, `"tls.crt"`},
		"/app#unset":   {`"unset" is null`},
		"/app#nul":     {"NUL"},
		"/app#big":     {"128 KiB"},
		"/absent#line": {w.KV, "absent"},
	} {
		refused := w.MustFail(t, "credd", "run", "--secret", "VALUE="+w.KV+reference, "echo", "started")
		lab.MustContain(t, refused.Stderr, append(reasons, "--secret VALUE")...)
		if refused.Stdout != "" || refused.Code != 1 {
			t.Errorf("the command started, or the code is wrong: %v", refused)
		}
	}
	w.MustNotLeak(t, hidden)
}

func TestBadVariablesAreUsageErrors(t *testing.T) {
	w := newWorld(t)
	for _, flags := range [][]string{
		{"--secret=A=kv/app"}, {"--secret=A=#field"}, {"--secret=1=kv/app#field"}, {"--secret=A=kv/../sys#field"},
		{"--secret=A=kv/app#field", "--secret=A=kv/other#field"}, {"--secret=A=kv/app#field", "--env=A=a.test"},
	} {
		result := w.Run(t, "credd", append(append([]string{"run"}, flags...), "echo", "started")...)
		if result.Code != 2 || result.Stdout != "" {
			t.Errorf("%v", result)
		}
	}
	if len(w.Proxy.Calls()) > 0 {
		t.Errorf("Vault was called: %v", w.Proxy.Calls())
	}
}

func TestPassVaultToken(t *testing.T) {
	w := newWorld(t)
	const life = 3 * time.Second
	jwt, password := w.Vault.JWTAuth(t, w.Grant(life, time.Hour)), w.Put(t, "app")
	w.WriteConfig(t, w.Proxy.HCL(), lab.Rule("a.test", w.KV+"/app"),
		fmt.Sprintf("auth \"jwt\" {\nmount = %q\nrole = %q\njwt_env = \"JOB_JWT\"\n}", jwt.Mount, jwt.Role))
	job := w.Unset("VAULT_TOKEN", "VAULT_ADDR", "VAULT_CACERT").Env("JOB_JWT=" + jwt.Sign(t, time.Hour))

	// The command waits out the token's first life before it uses the token.
	printed := job.MustRun(t, "credd", "run", "--pass-vault-token", "sh", "-ec", fmt.Sprintf(
		`test -z "$JOB_JWT"; echo "$VAULT_TOKEN"; sleep %v; vault kv get -field=password %s/app`, life.Seconds()+1, w.KV))
	token, read, _ := strings.Cut(printed.Stdout, "\n")
	if read != password {
		t.Error("the command could not read with the token")
	}
	if w.Vault.TokenLive(t, lab.Hide(token)) {
		t.Error("the token outlived the command")
	}
	w.MustNotLeak(t, token)
}

func TestPassedTokenGoesToNoOtherVaultOfTheShell(t *testing.T) {
	w := newWorld(t)
	password, other := w.Put(t, "app"), lab.NewService(http.NotFoundHandler())
	address := other.Listen(t)
	w.WriteConfig(t, w.Proxy.HCL(), w.Vault.AppRole(t, w.Grant(time.Hour, 0)).HCL(t))
	shell := w.Env("VAULT_ADDR="+address, "VAULT_AGENT_ADDR="+address, "BAO_ADDR="+address,
		"VAULT_NAMESPACE=other", "VAULT_TLS_SERVER_NAME=other.test", "VAULT_FORMAT=table")

	read := shell.Run(t, "credd", "run", "--pass-vault-token", "sh", "-ec",
		`test -z "$BAO_ADDR$VAULT_NAMESPACE"; test -n "$VAULT_FORMAT"; vault kv get -field=password `+w.KV+"/app")
	if read.Stdout != password || other.Calls() > 0 {
		t.Errorf("the other Vault got %d calls: %v", other.Calls(), read)
	}
}

func TestRequireLogin(t *testing.T) {
	w := newWorld(t)
	w.WriteConfig(t, lab.Rule("a.test", w.KV+"/app"))
	w.MustRun(t, "credd", "run", "--require-login", "true")

	stranger := w.Env("VAULT_TOKEN=" + lab.Canary())
	stranger.MustRun(t, "credd", "run", "true")
	for _, flag := range []string{"--require-login", "--pass-vault-token"} {
		refused := stranger.MustFail(t, "credd", "run", flag, "echo", "started")
		lab.MustContain(t, refused.Stderr, "token", "hint:")
		if refused.Code != 1 || refused.Stdout != "" {
			t.Errorf("%v", refused)
		}
	}
}

func TestEveryVaultsLoginIsWithheldAndRequired(t *testing.T) {
	w := newWorld(t)
	named := func(name, auth string) string {
		return fmt.Sprintf("vault %q {\naddress = %q\n%s\n}\n", name, w.Getenv("VAULT_ADDR"), auth) +
			lab.Rule(name+".test", w.KV+"/app", fmt.Sprintf("vault = %q", name))
	}
	w.WriteConfig(t,
		named("gitlab", "auth \"jwt\" {\nrole = \"ci\"\njwt_env = \"JOB_JWT\"\n}"),
		named("github", `auth "github-actions" { role = "ci" }`))
	job := w.Env(w.Actions(t).Env...).Env("JOB_JWT="+lab.Canary(), "BAO_TOKEN=x", "AWS_ROLE_ARN=kept")

	environment := "\n" + job.MustRun(t, "credd", "run", "env").Stdout
	lab.MustContain(t, environment, "\nAWS_ROLE_ARN=kept")
	for _, name := range []string{"VAULT_TOKEN", "BAO_TOKEN", "JOB_JWT", "ACTIONS_ID_TOKEN_REQUEST"} {
		if strings.Contains(environment, "\n"+name) {
			t.Errorf("the command got %s", name)
		}
	}
	// The default Vault's token is good, and neither of the other logins is set up.
	lab.MustContain(t, job.MustFail(t, "credd", "run", "--require-login", "true").Stderr, `"git`)
}
