package vault_test

import (
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/auth"
	"credd/internal/credential"
	"credd/internal/vault"
	"credd/test/model"
)

// appRoleClient logs in to the role ci.
func appRoleClient(t *testing.T, v *model.Vault, secretID string) *vault.Client {
	login := auth.Settings{Method: "approle"}.With("role_id", "ci").With("secret_id_env", "ID").WithDefaults()
	client := vault.New(
		vault.Settings{Address: "https://a.test", Auth: login.Open(auth.Place{Env: auth.Env{"ID": credential.NewSecret(secretID)}})},
		vault.Options{Transport: func(vault.Settings) http.RoundTripper { return v }})
	t.Cleanup(func() { client.Close(t.Context()) })
	return client
}

func vaultWithAppRole() *model.Vault {
	v := model.New("a")
	v.SetAppRole("ci", model.AppRole{Grant: model.Grant{TTL: time.Hour}})
	return v
}

func TestAWrongSecretIDWhoseRepliesAreLostLocksNoRole(t *testing.T) {
	for _, lost := range []model.Fault{
		{Status: http.StatusGatewayTimeout, Applied: true},
		{Status: http.StatusServiceUnavailable, Body: "upstream reset", Applied: true},
		{Err: io.ErrUnexpectedEOF, Applied: true},
	} {
		for _, where := range []string{"" /* every login */, "wrong"} {
			synctest.Test(t, func(t *testing.T) {
				v := vaultWithAppRole()
				v.SetHook(func(c model.Call) model.Fault {
					if strings.Contains(c.Body, where) {
						return lost
					}
					return model.Fault{}
				})
				client := appRoleClient(t, v, "wrong")
				for range 3600 {
					if client.CheckLogin(t.Context()) == nil {
						t.Fatal("the login worked")
					}
					time.Sleep(time.Second)
				}
				v.SetHook(nil)
				if err := appRoleClient(t, v, v.NewSecretID("ci")).CheckLogin(t.Context()); err != nil {
					t.Errorf("after %+v, another pod got: %v", lost, err)
				}
			})
		}
	}
}

func TestAnAppRoleLogsInSoonAfterAGatewaysOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := vaultWithAppRole()
		v.Break("", model.Fault{Status: http.StatusBadGateway})
		client := appRoleClient(t, v, v.NewSecretID("ci"))
		for range 600 {
			_ = client.CheckLogin(t.Context())
			time.Sleep(time.Second)
		}
		v.SetHook(nil)
		time.Sleep(15 * time.Second)
		if err := client.CheckLogin(t.Context()); err != nil {
			t.Error(err)
		}
	})
}
