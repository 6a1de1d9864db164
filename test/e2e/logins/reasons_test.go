//go:build e2e

package logins

import (
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"credd/test/lab"
)

func TestAFailedLoginShowsVaultsReason(t *testing.T) {
	r := newRig(t)
	login := r.Vault.JWTAuth(t, r.Grant(time.Hour, 0))
	block := authBlock("jwt", login.Login, `jwt_env = "ID_TOKEN"`)
	mustFailWith(t, r.tryLogin(t, block, "ID_TOKEN="+login.Sign(t, -time.Hour)), "token is expired")

	// A mount that asks a provider for its keys takes only RS256, unless it is told otherwise.
	config := "auth/" + login.Mount + "/config"
	r.Vault.Write(t, config, lab.Data{
		"jwt_validation_pubkeys": r.Vault.Read(t, config).Data["jwt_validation_pubkeys"], "jwt_supported_algs": "RS256",
	})
	mustFailWith(t, r.tryLogin(t, block, "ID_TOKEN="+login.Sign(t, time.Hour)), "algorithm")
	r.mustNotLeakProofs(t, login.Login)
}

func TestAServerThatEchoesALoginGetsNoProofOrHeaderShown(t *testing.T) {
	t.Parallel()
	for _, method := range []string{"jwt", "approle", "aws"} {
		t.Run(method, func(t *testing.T) {
			r := newRig(t)
			proof, roleID, header, key := lab.Canary(), lab.Canary(), lab.Canary(), r.Cloud.AWS.Mint(lab.AWSRole, time.Hour)
			r.User = r.Env(key.Env()...).Env("PROOF="+proof, "ROLE_ID="+roleID, `VAULT_HEADERS={"X-Key": "`+header+`"}`)
			r.Proxy.Handle(t, func(w http.ResponseWriter, req *http.Request) {
				body, _ := io.ReadAll(req.Body)
				signed, _ := base64.StdEncoding.DecodeString(lab.Decode[map[string]string](t, string(body))["iam_request_headers"])
				echo := fmt.Sprint("you sent ", req.Header.Get("X-Key"), " ", string(signed), " ", string(body))
				lab.ReplyJSON(w, http.StatusBadRequest, lab.Data{"errors": []string{echo}})
			})
			r.serve(t, map[string]string{
				"jwt":     "auth \"jwt\" {\nrole = \"ci\"\njwt_env = \"PROOF\"\n}",
				"approle": "auth \"approle\" {\nrole_id_env = \"ROLE_ID\"\nsecret_id_env = \"PROOF\"\n}",
				"aws":     `auth "aws" { role = "ci" }`,
			}[method])
			mustFailWith(t, r.clone(t), "you sent [secret]")
			for _, command := range []string{"status", "doctor", "log"} {
				r.Run(t, "credd", command)
			}
			r.MustNotLeak(t, proof, roleID, header, key.Token)
		})
	}
}

func TestAppRoleFromVariablesWithholdsTheSecretID(t *testing.T) {
	r := newRig(t)
	role := r.Vault.AppRole(t, r.Grant(time.Hour, 0))
	seen := r.Env("ROLE_ID="+role.RoleID, "SECRET_ID="+role.SecretID(t)+"\r\n").MustRun(t, "credd", "run", r.ruleFlag(),
		"--auth=approle", "--mount="+role.Mount, "--role-id-env=ROLE_ID", "--secret-id-env=SECRET_ID", "--require-login", "env").Stdout
	if strings.Contains(seen, "SECRET_ID=") || !strings.Contains(seen, "ROLE_ID=") {
		t.Error("the command should get the role ID alone")
	}
}

func TestAWrongSecretIDBehindAGatewayThatTimesOutLocksNoRole(t *testing.T) {
	r := newRig(t)
	role := r.Vault.AppRole(t, r.Grant(time.Hour, 0))
	r.Intercept(t, map[string]http.HandlerFunc{role.Path(): func(w http.ResponseWriter, req *http.Request) {
		body, _ := io.ReadAll(req.Body)
		req.Body = io.NopCloser(strings.NewReader(string(body)))
		if !strings.Contains(string(body), "secret_id") { // so that Vault's own answer to credd's check is tested
			r.Proxy.Forward(w, req)
			return
		}
		r.Proxy.Forward(httptest.NewRecorder(), req)
		w.WriteHeader(http.StatusGatewayTimeout)
	}})
	r.User = r.Env("SECRET_ID=wrong")
	r.serve(t, fmt.Sprintf("auth \"approle\" {\nmount = %q\nrole_id = %q\nsecret_id_env = \"SECRET_ID\"\n}", role.Mount, role.RoleID))
	lab.Eventually(t, "credd to stop trying", func() bool {
		return strings.Contains(r.Run(t, "credd", "get", r.forge.Host).Stderr, "could lock the role")
	})
	login := r.Vault.Call(t, "", http.MethodPut, role.Path(), lab.Data{"role_id": role.RoleID, "secret_id": role.SecretID(t)})
	if login.Status != http.StatusOK {
		t.Errorf("another pod's login got the status %d", login.Status)
	}
}

// failOnce answers the first call with a status, and leaves the rest to next.
func failOnce(status int, next http.HandlerFunc) http.HandlerFunc {
	var failed atomic.Bool
	return func(w http.ResponseWriter, req *http.Request) {
		if failed.Swap(true) {
			next(w, req)
		} else {
			w.WriteHeader(status)
		}
	}
}

func TestRunStartsDespiteOneFailedIDTokenLookUpAndRead(t *testing.T) {
	r := newRig(t)
	login := r.Vault.JWTAuth(t, r.Grant(time.Hour, 0))
	github := lab.NewService(failOnce(http.StatusServiceUnavailable, func(w http.ResponseWriter, _ *http.Request) {
		lab.ReplyJSON(w, http.StatusOK, lab.Data{"value": login.Sign(t, time.Hour)})
	}))
	r.Intercept(t, map[string]http.HandlerFunc{
		"auth/token/lookup-self": failOnce(http.StatusTooManyRequests, r.Proxy.Forward),
		r.KV + "/":               failOnce(http.StatusBadGateway, r.Proxy.Forward),
	})
	r.configure(t, authBlock("github-actions", login.Login))
	r.Env("ACTIONS_ID_TOKEN_REQUEST_URL="+github.Listen(t), "ACTIONS_ID_TOKEN_REQUEST_TOKEN=bearer").
		MustRun(t, "credd", "run", "--require-login", "--env=PASSWORD="+r.forge.Host, "true")
	if lookUps := r.Proxy.Count("auth/token/lookup-self"); github.Calls() != 2 || lookUps != 2 || r.Reads() != 2 {
		t.Errorf("%d ID tokens, %d look-ups and %d reads, want 2 of each", github.Calls(), lookUps, r.Reads())
	}
}
