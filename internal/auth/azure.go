package auth

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"os"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

// azurePlaceKeys say where the identity runs. They go to Vault as they are, for
// a role that binds them.
var azurePlaceKeys = []Key{
	{Name: "subscription_id"}, {Name: "resource_group_name"}, {Name: "vm_name"}, {Name: "vmss_name"},
	{Name: "resource_id"},
}

var azure = Method{
	Name: "azure",
	Keys: append([]Key{
		mountKey("azure"), roleKey, {Name: "client_id"},
		{Name: "resource", Default: "https://management.azure.com/"},
	}, azurePlaceKeys...),
	OwnsTokens: true,
	needs:      needsRole,
	login: func(s Settings, _ Place) vault.Prover {
		return azureLogin{role: roleOf(s), values: s.Values, transport: cloudTransport()}
	},
}

var azureManagedIdentity = service{"Azure's managed identity endpoint",
	"credd needs a managed identity or AKS workload identity; client_id chooses a user-assigned one"}

// azureLogin logs in with an Entra access token.
type azureLogin struct {
	cloudLogin
	role      role
	values    map[string]string // of the auth block
	transport http.RoundTripper
}

func (l azureLogin) Prove(ctx context.Context, _ *vault.API) (vault.Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	seen := &witness{via: l.transport}
	source, from, err := l.source(seen)
	if err != nil {
		return vault.Proof{}, failure.Denial.Failf("the variables for %s are incomplete", from.name).
			WithHint("%s", from.hint)
	}

	// The scope keeps a resource's final slash, which Vault compares too.
	scope := l.values["resource"] + "/.default"
	token, err := source.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{scope}})
	refusal, refused := errors.AsType[*azidentity.AuthenticationFailedError](err)
	if refused && refusal.RawResponse != nil {
		return vault.Proof{}, from.failedFor(refusal.RawResponse.StatusCode, seen.reason(), err)
	}
	if err != nil {
		return vault.Proof{}, from.failed(0, errors.Join(err, ctx.Err()))
	}

	proof := l.role.withJWT(credential.NewSecret(token.Token))
	for _, key := range azurePlaceKeys {
		value, set := l.values[key.Name]
		if set {
			proof.Body[key.Name] = credential.NewSecret(value)
		}
	}
	return proof, nil
}

// source returns a new credential, so that a pod's token file is read anew.
func (l azureLogin) source(transport http.RoundTripper) (azcore.TokenCredential, service, error) {
	clientID := cmp.Or(l.values["client_id"], os.Getenv("AZURE_CLIENT_ID"))
	options := azcore.ClientOptions{
		Transport: &http.Client{Transport: transport},
		Retry: policy.RetryOptions{
			MaxRetries: 1, RetryDelay: sdkRetryPause, MaxRetryDelay: sdkRetryPause,
		},
	}
	if os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "" {
		source, err := azidentity.NewWorkloadIdentityCredential(
			&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: options, ClientID: clientID})
		return source, service{"Entra ID", "check AZURE_TENANT_ID, AZURE_FEDERATED_TOKEN_FILE, and that " +
			"client_id or AZURE_CLIENT_ID has a federated credential for the pod's service account"}, err
	}

	managed := azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
	if clientID != "" {
		managed.ID = azidentity.ClientID(clientID)
	}
	source, err := azidentity.NewManagedIdentityCredential(&managed)
	return source, azureManagedIdentity, err
}

// Refused tells a verdict from an outage by its words, since the plugin sends
// both as a 500.
func (l azureLogin) Refused(r *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	denial := failure.Denial.Failf("Vault refused the azure login at auth/%s (%s)", l.values["mount"], r.Brief())
	switch {
	case r.Mentions("fetching keys", "unable to retrieve"):
		return usual, 0
	case r.Mentions("expected audience"):
		return denial.WithHint("the token is for %s; set `resource` in the auth block to the mount's, "+
			"final slash included", l.values["resource"]), 0
	case r.Mentions("subscription_id", "resource_group_name", "vm_name", "vmss_name", "resource_id",
		"token claim", "claims are missing"):
		return denial.WithHint("the role %q binds where the identity runs; set subscription_id, "+
			"resource_group_name, and vm_name, vmss_name or resource_id in the auth block", l.role.name), 0
	case r.Mentions("different provider", "failed to verify signature", "not authorized", "expected identities", "scale set"):
		return l.role.pointAt(denial), 0
	}
	return l.role.pointAt(usual), 0
}
