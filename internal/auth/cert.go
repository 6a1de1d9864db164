package auth

import (
	"context"

	"credd/internal/credential"
	"credd/internal/vault"
)

var cert = Method{
	Name:        "cert",
	Keys:        []Key{mountKey("cert"), roleKey},
	OwnsTokens:  true,
	ProvesByTLS: true,
	needs: func(_ Settings, tls vault.TLS) string {
		if tls.ClientCert == "" {
			return "client_cert and client_key in the vault block"
		}
		return ""
	},
	login: func(s Settings, p Place) vault.Prover { return certLogin{roleOf(s), p.TLS.ClientCert} },
}

// A certLogin has its proof in the connection: the client certificate.
type certLogin struct {
	role
	file string
}

func (l certLogin) Identity() (credential.Secret, error) { return readProofFile("cert", l.file) }

func (l certLogin) Prove(context.Context, *vault.API) (vault.Proof, error) {
	return vault.Proof{Body: map[string]credential.Secret{"name": l.secret()}}, nil
}
