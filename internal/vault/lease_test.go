package vault_test

import (
	"context"
	"errors"
	"io"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"credd/internal/credential"
	"credd/internal/vault"
	"credd/test/model"
)

// withLease runs a test in simulated time, with a client that owns its token and
// has minted a lease of an hour.
func withLease(t *testing.T, g model.Grant, test func(*testing.T, *model.Vault, *vault.Client, string)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		v := model.New("a")
		v.MountEngine("mint", model.Engine{TTL: time.Hour})
		v.SetPolicy("ci", model.Policy{"mint/*": "read", "sys/leases/revoke/mint/*": "update"})
		g.Policies = []string{"ci"}
		handed := vault.Handed{Token: credential.NewSecret(v.NewToken(g)), Own: true}
		c := vault.New(
			vault.Settings{Address: "https://a.test", Auth: vault.Auth{Handed: handed}},
			vault.Options{Transport: func(vault.Settings) http.RoundTripper { return v }},
		)
		defer c.Close(context.Background())
		reply, err := c.Fetch(t.Context(), vault.Call{Path: "mint/creds/ci"})
		if err != nil {
			t.Fatal(err)
		}
		test(t, v, c, reply.Lease)
	})
}

func TestWhatARenewalLeavesOfALease(t *testing.T) {
	const half = 30 * time.Minute
	for name, c := range map[string]struct {
		fault       model.Fault
		least, most time.Duration
	}{
		"granted":             {model.Fault{}, time.Hour, time.Hour},
		"refused":             {model.Fault{Status: http.StatusBadRequest}, half, half},
		"sealed":              {model.Fault{Status: http.StatusServiceUnavailable}, half, half},
		"the reply lost":      {model.Fault{Err: io.ErrUnexpectedEOF, Applied: true}, half, time.Hour},
		"a gateway's timeout": {model.Fault{Status: http.StatusGatewayTimeout}, half, time.Hour},
	} {
		t.Run(name, func(t *testing.T) {
			withLease(t, model.Grant{}, func(t *testing.T, v *model.Vault, client *vault.Client, lease string) {
				time.Sleep(half)
				v.Break("sys/leases/", c.fault)
				_, _ = client.CheckLease(t.Context(), lease, true)
				if least, most := client.LeaseLeft(lease); least != c.least || most != c.most {
					t.Errorf("it has between %v and %v left", least, most)
				}
			})
		})
	}
}

func TestOnlyVaultsOwnWordEndsALease(t *testing.T) {
	withLease(t, model.Grant{}, func(t *testing.T, v *model.Vault, c *vault.Client, lease string) {
		v.BreakNext(1, "sys/leases/", model.Fault{Status: http.StatusBadRequest})
		if _, err := c.CheckLease(t.Context(), lease, false); errors.Is(err, vault.ErrLeaseGone) || c.Status().Leases != 1 {
			t.Errorf("after a stray 400: %v, and %+v", err, c.Status())
		}
		v.RevokeLease(lease)
		if _, err := c.CheckLease(t.Context(), lease, false); !errors.Is(err, vault.ErrLeaseGone) || c.Status().Leases != 0 {
			t.Errorf("after its revocation: %v, and %+v", err, c.Status())
		}
	})
}

func TestWhatCloseLeaves(t *testing.T) {
	for name, c := range map[string]struct {
		grant          model.Grant
		fault          model.Fault
		tokens, leases int
	}{
		"nothing":                  {},
		"nothing of a batch token": {grant: model.Grant{Batch: true}},
		"all, after a stray 400":   {fault: model.Fault{Status: http.StatusBadRequest}, tokens: 1, leases: 1},
	} {
		t.Run(name, func(t *testing.T) {
			withLease(t, c.grant, func(t *testing.T, v *model.Vault, client *vault.Client, _ string) {
				v.Break("", c.fault)
				left := client.Close(t.Context())
				if left.Tokens != c.tokens || left.Leases != c.leases || len(v.LiveLeases()) != c.leases {
					t.Errorf("it left %+v, and %d leases are alive", left, len(v.LiveLeases()))
				}
			})
		})
	}
}
