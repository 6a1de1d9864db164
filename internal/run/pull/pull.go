// Package pull answers the kubelet as the pod whose image it pulls. It logs in
// with that pod's token, for one request, so Vault decides pod by pod.
package pull

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"credd/internal/broker"
	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper/kubelet"
	"credd/internal/socket"
	"credd/internal/vault"
	"credd/internal/wire"
)

// AsPod writes the reply to a request that carries a pod's token.
func AsPod(stdout io.Writer, request kubelet.Request, source config.Source) error {
	if !request.Token.IsSet() {
		return failure.Fault.Failf("the kubelet sent no service account token to log in with").
			WithHint("set tokenAttributes for the provider in the CredentialProviderConfig")
	}
	account, err := request.Account()
	if err != nil {
		return err
	}
	c, err := load(source, request.Token, account)
	if err != nil {
		return err
	}

	b := broker.New(c, vault.Options{})
	// The pull starts only after this program has ended.
	defer b.CloseKeepingLeases()
	err = request.Answer(stdout, func(req wire.Request) (wire.Response, error) {
		answer, err := b.Get(context.Background(), broker.Ask{Request: req, UID: socket.Self().UID})
		return wire.Response{
			Found: answer.Found, Credential: answer.Credential, KeepFor: keepFor(answer, b.Logins()),
		}, err
	})
	if err != nil {
		return fmt.Errorf("as %s: %w", account, err)
	}
	return nil
}

// load returns the config as it is for one pod.
func load(source config.Source, token credential.Secret, account kubelet.Account) (*config.Config, error) {
	source.JWT = token
	source.Env = maps.Clone(source.Env)
	source.Env["POD_NAMESPACE"] = credential.NewSecret(account.Namespace)
	source.Env["POD_SERVICE_ACCOUNT"] = credential.NewSecret(account.Name)
	c, err := source.Load()
	if err != nil {
		return nil, err
	}
	// Any other login would be the node's, and would answer every pod alike.
	if method := c.Vault.Auth.Method; method != "kubernetes" && method != "jwt" {
		return nil, failure.Fault.Failf("%s does not log in with the pod's token", c.File).
			WithHint(`give it an auth "kubernetes" or auth "jwt" block, or leave out --config`)
	}
	for _, r := range c.Rules.All() {
		if r.Vault != "" && slices.Contains(r.Clients, credential.Docker) {
			return nil, failure.Fault.Failf("%s: a named Vault is not sent the pod's token", r.Source).
				WithHint("give that Vault a config and a provider of its own")
		}
	}
	return c, nil
}

// keepFor returns how long the kubelet may reuse an answer. A lease ends with
// its token, which nothing renews once this program has ended.
func keepFor(answer broker.Answer, logins []wire.LoginReport) time.Duration {
	keep := answer.KeepFor
	for _, login := range logins {
		if login.Leases > 0 && login.SecondsLeft > 0 {
			keep = min(keep, time.Duration(login.SecondsLeft)*time.Second/2)
		}
	}
	return keep
}
