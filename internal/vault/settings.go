package vault

import (
	"context"
	"log/slog"
	"net/http"
	"time"

	"credd/internal/credential"
	"credd/internal/failure"
)

// Settings say which Vault to call, and as whom. Files are named here and read
// when they are needed.
type Settings struct {
	Address   string // https://, http:// or unix://
	Namespace string
	Headers   map[string]credential.Secret // for a gateway on the way
	Proxy     credential.Secret            // a URL, which may hold a password
	TLS       TLS
	Auth      Auth
}

// TLS names the files of the connection to Vault.
type TLS struct {
	CACert                string // a file or a folder of them, in place of the system's roots
	CABytes               string // their PEM text, where there is no CACert
	ClientCert, ClientKey string
	ServerName            string
}

// Auth says where tokens come from. One of Login and Given is set.
type Auth struct {
	Method string // its name, for messages
	Mount  string // of a login, without auth/
	Login  Prover
	Given  Given
	// Guard is set for a login that Vault locks after a few failures.
	Guard *LockoutGuard
	// Handed, if it has a token, comes before Given for as long as that lives.
	Handed Handed
}

// A Prover is a way to prove to Vault who credd is. A Client makes one call to
// it at a time.
type Prover interface {
	// Identity returns what the login rests on, without using the network. A
	// failed login is tried again as soon as this changes, and otherwise after a
	// pause. A proof that differs each time is therefore no identity.
	Identity() (credential.Secret, error)
	// Prove returns what a new login sends. An error keeps its kind.
	Prove(ctx context.Context, api *API) (Proof, error)
	// Refused explains Vault's refusal, for which usual is the plain account. A
	// pause of zero stands for the usual back-off.
	Refused(r *Refusal, usual *failure.Error) (_ *failure.Error, pause time.Duration)
}

// A Proof is what one login sends.
type Proof struct {
	Body map[string]credential.Secret
	// Secrets are the parts of Body that no message may repeat.
	Secrets []credential.Secret
}

// An Heir is a Prover or a Given with something that cannot be had twice.
type Heir interface {
	// TakeOverFrom is called with the Auth that its own replaces.
	TakeOverFrom(old Auth)
}

// A ShellBound is a Given that the vault command keeps, for whichever Vault its
// shell points at.
type ShellBound interface {
	// NoteCaller is told the VAULT_ADDR of a caller, before that caller's request.
	NoteCaller(address string)
}

// A Given finds a token that someone else logged in for.
type Given interface {
	// Token returns it as it is now. It is empty if a proxy adds its own.
	Token(ctx context.Context) (credential.Secret, error)
	// Hint says how to replace a token that has ended.
	Hint() string
}

// Handed is a token that came from `credd login`.
type Handed struct {
	Token credential.Secret
	Own   bool // credd logged in for it, in the browser, and so revokes it
}

// An Observer is told of each call. Neither string comes from a request.
type Observer func(operation, outcome string, took time.Duration)

// Options are a Client's surroundings. Each has a default.
type Options struct {
	Log     *slog.Logger
	Observe Observer
	// PatientUntil is for a command that is starting, and would fail for good on a
	// passing fault. Until then, what is safe to repeat is tried for a few seconds.
	PatientUntil time.Time
	// Transport and Now let tests stand in for the network and the clock.
	Transport func(Settings) http.RoundTripper
	Now       func() time.Time
}

// WithDefaults returns o with nothing left out.
func (o Options) WithDefaults() Options {
	if o.Log == nil {
		o.Log = slog.New(slog.DiscardHandler)
	}
	if o.Observe == nil {
		o.Observe = func(string, string, time.Duration) {}
	}
	if o.Transport == nil {
		o.Transport = newTransport
	}
	if o.Now == nil {
		o.Now = time.Now
	}
	return o
}
