package auth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	"cloud.google.com/go/auth/credentials"
	"cloud.google.com/go/compute/metadata"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

// The types of role in Vault's gcp method.
const (
	gcpIAM = "iam" // a JWT that Google signs as the service account
	gcpGCE = "gce" // the VM's identity token
)

// A role allows 15 minutes by default, and asking for all of them fails on clock skew.
const gcpJWTLife = 10 * time.Minute

var google = Method{
	Name:       "gcp",
	Keys:       []Key{mountKey("gcp"), roleKey, {Name: "type", Default: gcpIAM}, {Name: "service_account"}},
	OwnsTokens: true,
	needs: func(s Settings, tls vault.TLS) string {
		roleType, account := strings.ToLower(s.Values["type"]), s.Values["service_account"]
		switch {
		case roleType != gcpIAM && roleType != gcpGCE:
			return `the type "iam" or "gce"`
		case account != "" && roleType == gcpGCE:
			return `the type "iam" to use service_account`
		case account != "" && !strings.Contains(account, "@"):
			return "an email address as service_account"
		}
		return needsRole(s, tls)
	},
	login: func(s Settings, _ Place) vault.Prover {
		return gcpLogin{
			role:     roleOf(s),
			roleType: strings.ToLower(s.Values["type"]),
			account:  s.Values["service_account"],
		}
	},
}

// gcpLogin logs in as a Google service account.
type gcpLogin struct {
	cloudLogin
	role     role
	roleType string
	account  string // empty for the caller's own
}

func (l gcpLogin) Prove(ctx context.Context, _ *vault.API) (vault.Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	prove := l.signedJWT
	if l.roleType == gcpGCE {
		prove = l.identityToken
	}
	jwt, err := prove(ctx)
	if err != nil {
		return vault.Proof{}, err
	}
	return l.role.withJWT(jwt), nil
}

func (l gcpLogin) audience() string { return "vault/" + l.role.name }

func (l gcpLogin) identityToken(ctx context.Context) (credential.Secret, error) {
	query := url.Values{"audience": {"http://" + l.audience()}, "format": {"full"}}
	token, err := googleMetadata(ctx, "identity?"+query.Encode())
	return credential.NewSecret(token), err
}

func (l gcpLogin) signedJWT(ctx context.Context) (credential.Secret, error) {
	caller, err := findGoogleCaller(ctx)
	if err != nil {
		return credential.Secret{}, err
	}
	// For a GKE pod that is linked to no account, the "email" is its workload pool.
	account := cmp.Or(l.account, caller.email)
	if !strings.Contains(account, "@") {
		return credential.Secret{}, failure.Denial.Failf("credd's Google identity is not a service account").
			WithHint("set `service_account` in the auth block to the one that it may sign as")
	}

	claims, _ := json.Marshal(struct { // Strings and numbers cannot fail.
		Subject  string `json:"sub"`
		Audience string `json:"aud"`
		Expires  int64  `json:"exp"`
	}{account, l.audience(), time.Now().Add(gcpJWTLife).Unix()})
	body, _ := json.Marshal(map[string]string{"payload": string(claims)})
	const accounts = "https://iamcredentials.googleapis.com/v1/projects/-/serviceAccounts/"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost,
		accounts+url.PathEscape(account)+":signJwt", bytes.NewReader(body))
	if err != nil {
		return credential.Secret{}, err
	}
	req.Header.Set("Content-Type", "application/json")

	signer := service{"Google's IAM Credentials API",
		"enable that API, and grant the caller roles/iam.serviceAccountTokenCreator on " + account}
	reply, err := fetchJSON[struct{ SignedJWT string }](signer, req, caller.accessToken)
	if err == nil && reply.SignedJWT == "" {
		err = signer.failed(http.StatusOK, nil)
	}
	return credential.NewSecret(reply.SignedJWT), err
}

// A googleCaller is who Google's APIs take credd for.
type googleCaller struct {
	accessToken credential.Secret
	email       string // if it is known
}

// findGoogleCaller follows application default credentials: a file, and then
// the metadata server. The library is given only the first, because it
// remembers for ever that the server once did not answer.
func findGoogleCaller(ctx context.Context) (googleCaller, error) {
	home, _ := os.UserHomeDir()
	_, err := os.Stat(filepath.Join(home, ".config", "gcloud", "application_default_credentials.json"))
	if err == nil || os.Getenv("GOOGLE_APPLICATION_CREDENTIALS") != "" {
		return googleCallerFromFile(ctx)
	}

	email, err := googleMetadata(ctx, "email")
	if err != nil {
		return googleCaller{}, err
	}
	reply, err := googleMetadata(ctx, "token")
	if err != nil {
		return googleCaller{}, err
	}
	var token struct {
		Value string `json:"access_token"`
	}
	if json.Unmarshal([]byte(reply), &token) != nil {
		return googleCaller{}, googleMetadataServer.failed(http.StatusOK, nil)
	}
	return googleCaller{credential.NewSecret(token.Value), email}, nil
}

func googleCallerFromFile(ctx context.Context) (googleCaller, error) {
	oauth := service{"Google's token service",
		"check the file in GOOGLE_APPLICATION_CREDENTIALS, or run `gcloud auth application-default login`"}
	seen := &witness{via: cloudTransport()}
	found, err := credentials.DetectDefault(&credentials.DetectOptions{
		Scopes: []string{"https://www.googleapis.com/auth/cloud-platform"},
		Client: &http.Client{Transport: seen},
		Logger: slog.New(slog.DiscardHandler), // By default, a variable makes it log tokens.
	})
	if err != nil {
		return googleCaller{}, failure.Outage.Failf("cannot read Google's default credentials").
			WithHint("%s", oauth.hint)
	}
	token, err := found.Token(ctx)
	if err != nil {
		return googleCaller{}, oauth.failedFor(seen.refused(), seen.reason(), err)
	}
	var file struct {
		Email string `json:"client_email"`
	}
	_ = json.Unmarshal(found.JSON(), &file) // The library has parsed it already.
	return googleCaller{credential.NewSecret(token.Value), file.Email}, nil
}

var googleMetadataServer = service{"Google's metadata server",
	"credd needs a VM with a service account, or GKE's workload identity; " +
		"elsewhere, a role of the type iam can use GOOGLE_APPLICATION_CREDENTIALS"}

// googleMetadata reads one fact about this machine's service account.
func googleMetadata(ctx context.Context, fact string) (string, error) {
	text, err := metadata.GetWithContext(ctx, "instance/service-accounts/default/"+fact)
	refusal, refused := errors.AsType[*metadata.Error](err)
	switch {
	case err == nil:
		return strings.TrimSpace(text), nil
	case refused:
		return "", googleMetadataServer.failedFor(refusal.Code, vault.Quote(refusal.Message), err) // it is sent no secret
	case errors.As(err, new(metadata.NotDefinedError)):
		return "", googleMetadataServer.failed(http.StatusNotFound, err)
	}
	return "", googleMetadataServer.failed(0, err)
}

func (l gcpLogin) Refused(r *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	switch {
	case usual.Hint != "":
		return usual, 0
	case r.Mentions("GCE metadata", "GCE role", "GCE inference", "JWTs expire within"):
		return usual.WithHint("`type` in the auth block must be that of the role %q, "+
			"and on GKE both must be iam", l.role.name), 0
	}
	return l.role.pointAt(usual), 0
}
