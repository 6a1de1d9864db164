package broker

import (
	"context"
	"fmt"
	"maps"
	"time"

	"golang.org/x/crypto/ssh"

	"credd/internal/cache"
	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/shape"
)

// StoredKey returns the signer of an ssh_key that is kept in Vault.
func (b *Broker) StoredKey(ctx context.Context, k config.SSHKey) (ssh.Signer, cache.Origin, error) {
	return b.storedKey(ctx, k, keyPolicy(k))
}

func (b *Broker) storedKey(ctx context.Context, k config.SSHKey, p cache.Policy) (ssh.Signer, cache.Origin, error) {
	answer, err := b.fetch(ctx, call{key: cache.Key{Path: k.Path}}, p)
	if err != nil {
		return nil, answer.Origin, blameKey(k, err)
	}
	signer, err := shape.PrivateKey(answer.Reply.Data, k.Field)
	return signer, answer.Origin, blameKey(k, err)
}

// Certificate returns Vault's certificate for the public half of an ssh_key.
func (b *Broker) Certificate(ctx context.Context, k config.SSHKey, public ssh.PublicKey) (*ssh.Certificate, cache.Origin, error) {
	params := map[string]rule.Param{}
	maps.Copy(params, k.Params)
	params["public_key"] = rule.Param{Text: rule.Literal(string(ssh.MarshalAuthorizedKey(public)))}
	answer, err := b.fetch(ctx, call{
		key:  cache.Key{Path: k.Path, Params: string(rule.Param{Object: params}.Expand(nil))},
		ends: certificateEnd,
	}, keyPolicy(k))
	if err != nil {
		return nil, answer.Origin, blameKey(k, err)
	}
	cert, err := shape.Certificate(answer.Reply.Data)
	return cert, answer.Origin, blameKey(k, err)
}

func certificateEnd(data credential.Fields, _ time.Time) (time.Time, error) {
	const farFuture = 1 << 36 // stands in for "forever", which overflows
	cert, err := shape.Certificate(data)
	if err != nil {
		return time.Time{}, err
	}
	return time.Unix(int64(min(cert.ValidBefore, farFuture)), 0), nil
}

func keyPolicy(k config.SSHKey) cache.Policy {
	return cache.Policy{TTL: k.TTL, StaleIfError: k.StaleIfError}
}

func blameKey(k config.SSHKey, err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("ssh_key %q: %w (at %s)", k.Name, err, k.Source)
}
