package auth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/endpointcreds"
	"github.com/aws/aws-sdk-go-v2/credentials/processcreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go"
	"github.com/aws/smithy-go/logging"
	"github.com/aws/smithy-go/middleware"
	"github.com/google/shlex"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

const (
	// awsGlobalRegion is that of the STS which Vault calls unless it is told otherwise.
	awsGlobalRegion = "us-east-1"
	awsIdentityHint = "credd needs an instance's or task's role, IRSA, EKS Pod Identity, a profile " +
		"or AWS_ACCESS_KEY_ID; a container on EC2 also needs a metadata hop limit of 2"
)

var amazon = Method{
	Name: "aws",
	Keys: []Key{
		mountKey("aws"), roleKey, {Name: "region", Default: awsGlobalRegion}, {Name: "server_id"},
	},
	OwnsTokens: true,
	needs: func(s Settings, tls vault.TLS) string {
		if !regexp.MustCompile(`^[a-z]+(-[a-z]+)+-\d+$`).MatchString(s.Values["region"]) {
			return "a region such as eu-west-1"
		}
		return needsRole(s, tls)
	},
	login: func(s Settings, _ Place) vault.Prover {
		return awsLogin{
			role: roleOf(s), region: s.Values["region"], serverID: s.Values["server_id"],
			proxy: exceptLinkLocal(http.ProxyFromEnvironment),
		}
	},
}

// awsLogin signs a call to STS's GetCallerIdentity, which Vault then sends.
type awsLogin struct {
	cloudLogin
	role             role
	region, serverID string
	proxy            proxyChoice
}

func (l awsLogin) Prove(ctx context.Context, _ *vault.API) (vault.Proof, error) {
	ctx, cancel := context.WithTimeout(ctx, proofTimeout)
	defer cancel()
	keys, err := l.keys(ctx)
	if err != nil {
		return vault.Proof{}, err
	}
	endpoint, err := stsURL(ctx, l.region)
	if err != nil {
		return vault.Proof{}, err
	}

	const body = "Action=GetCallerIdentity&Version=2011-06-15"
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, endpoint, strings.NewReader(body))
	if err != nil {
		return vault.Proof{}, err
	}
	req.Header.Set("Content-Type", "application/x-www-form-urlencoded; charset=utf-8")
	if l.serverID != "" {
		req.Header.Set("X-Vault-AWS-IAM-Server-ID", l.serverID)
	}
	hash := sha256.Sum256([]byte(body))
	err = v4.NewSigner().SignHTTP(ctx, keys, req, hex.EncodeToString(hash[:]), "sts", l.region, time.Now())
	if err != nil {
		return vault.Proof{}, err
	}
	headers, err := json.Marshal(req.Header)
	if err != nil {
		return vault.Proof{}, err
	}

	encoded := func(text string) credential.Secret {
		return credential.NewSecret(base64.StdEncoding.EncodeToString([]byte(text)))
	}
	_, signature, _ := strings.Cut(req.Header.Get("Authorization"), "Signature=")
	// Vault passes on the reply of STS, which can quote the headers.
	secrets := []credential.Secret{
		encoded(string(headers)), credential.NewSecret(signature), credential.NewSecret(keys.SessionToken),
	}
	return vault.Proof{Secrets: secrets, Body: map[string]credential.Secret{
		"role":                    l.role.secret(),
		"iam_http_request_method": credential.NewSecret(req.Method),
		"iam_request_url":         encoded(req.URL.String()),
		"iam_request_body":        encoded(body),
		"iam_request_headers":     encoded(string(headers)),
	}}, nil
}

// stsURL asks the SDK, since each partition has a domain of its own.
func stsURL(ctx context.Context, region string) (string, error) {
	endpoint, err := sts.NewDefaultEndpointResolverV2().ResolveEndpoint(ctx, sts.EndpointParameters{
		Region: &region, UseGlobalEndpoint: aws.Bool(region == awsGlobalRegion),
	})
	return endpoint.URI.String() + "/", err
}

// keys follows the SDK's default chain, from its start each time. It passes
// over a profile that credd itself serves, which would wait for this login, and
// one that is missing, as those that `credd run` writes for its command are.
func (l awsLogin) keys(ctx context.Context) (aws.Credentials, error) {
	seen := new(witness)
	client := awshttp.NewBuildableClient().WithTransportOptions(func(t *http.Transport) { t.Proxy = l.proxy })
	options := []func(*config.LoadOptions) error{
		config.WithHTTPClient(client),
		config.WithEndpointCredentialOptions(func(o *endpointcreds.Options) { o.HTTPClient = client }),
		config.WithDefaultRegion(l.region), // IRSA fails with none.
		config.WithAPIOptions([]func(*middleware.Stack) error{seen.watchAWS}),
		config.WithLogger(logging.Nop{}),
		config.WithRetryer(func() aws.Retryer {
			return retry.NewStandard(func(o *retry.StandardOptions) {
				o.MaxAttempts, o.MaxBackoff = 2, sdkRetryPause
			})
		}),
	}
	sdk, err := config.LoadDefaultConfig(ctx, options...)
	if errors.As(err, new(config.SharedConfigProfileNotExistError)) || err == nil && usesCredd(ctx, sdk) {
		sdk, err = loadWithoutProfile(ctx, options)
	}
	if err != nil {
		return aws.Credentials{}, describeAWSConfig(err)
	}
	keys, err := sdk.Credentials.Retrieve(ctx)
	if err != nil {
		return aws.Credentials{}, describeAWSError(err, seen)
	}
	return keys, nil
}

// usesCredd reports whether the chosen profile gets its keys from a daemon, by
// itself or through a source_profile.
func usesCredd(ctx context.Context, sdk aws.Config) bool {
	for _, source := range sdk.ConfigSources {
		chosen, isProfile := source.(config.SharedConfig)
		for profile := &chosen; isProfile && profile != nil; profile = profile.Source {
			if asksDaemon(ctx, profile.CredentialProcess) {
				return true
			}
		}
	}
	return false
}

// asksDaemon reports whether a credential_process is `credd aws PROFILE`. Under
// `credd run`, each of the user's own profiles is `credd aws --stored-in FILE
// PROFILE`, and then it is the original in that file that counts.
func asksDaemon(ctx context.Context, process string) bool {
	if !regexp.MustCompile(`\bcredd["']?\s(.*\s)?aws\s`).MatchString(process) {
		return false
	}
	words, _ := shlex.Split(process) // Those that credd writes are well quoted.
	flag := slices.Index(words, "--stored-in")
	if flag < 0 || flag+2 >= len(words) {
		return true
	}
	file, name := words[flag+1], words[len(words)-1]
	original, err := config.LoadSharedConfigProfile(ctx, name, func(o *config.LoadSharedConfigOptions) {
		o.ConfigFiles, o.CredentialsFiles = []string{file}, []string{}
	})
	return err == nil && ctx.Err() == nil && asksDaemon(ctx, original.CredentialProcess)
}

// loadWithoutProfile loads the SDK's config with none of the user's files. The
// SDK insists on the profile that AWS_PROFILE names, so it reads an empty one
// from a pipe.
func loadWithoutProfile(ctx context.Context, options []func(*config.LoadOptions) error) (aws.Config, error) {
	env, err := config.NewEnvConfig()
	if err != nil {
		return aws.Config{}, err
	}
	reader, writer, err := os.Pipe()
	if err != nil {
		return aws.Config{}, err
	}
	defer reader.Close()
	go func() {
		defer writer.Close()
		fmt.Fprintf(writer, "[%s]\n", env.SharedConfigProfile)
	}()
	return config.LoadDefaultConfig(ctx, append(options,
		config.WithSharedConfigFiles([]string{}),
		config.WithSharedCredentialsFiles([]string{fmt.Sprintf("/dev/fd/%d", reader.Fd())}))...)
}

// describeAWSConfig has the SDK's own words, since no reply is among them yet.
func describeAWSConfig(err error) error {
	if errors.As(err, new(config.AssumeRoleTokenProviderNotSetError)) {
		return failure.Denial.Failf("the AWS profile needs an MFA code, which credd cannot ask for").
			WithHint("use a profile without mfa_serial, or one whose credential_process asks for the code")
	}
	return failure.Outage.Failf("cannot load the AWS config: %s", vault.Quote(err.Error())).
		WithHint("`aws sts get-caller-identity` reads the same config")
}

func describeAWSError(err error, seen *witness) error {
	source := service{"AWS's source of credentials", awsIdentityHint}
	call, isCall := errors.AsType[*smithy.OperationError](err)
	if isCall {
		names := map[string]string{
			"ec2imds":              "the EC2 metadata service",
			"endpoint-credentials": "the container's credential endpoint",
		}
		source.name = cmp.Or(names[call.Service()], call.Service())
	}
	type reply interface {
		error
		HTTPStatusCode() int
	}
	answered, hasStatus := errors.AsType[reply](err)
	apiErr, hasCode := errors.AsType[smithy.APIError](err)
	file, isFile := errors.AsType[*fs.PathError](err)
	var reason string
	if hasCode {
		reason = seen.quote(strings.Trim(apiErr.ErrorCode()+": "+apiErr.ErrorMessage(), ": "))
	}
	switch {
	case hasCode && (apiErr.ErrorCode() == "Throttling" || apiErr.ErrorCode() == "IDPCommunicationError"):
		return source.failedFor(http.StatusTooManyRequests, reason, err) // STS sends both as a 400.
	case hasStatus:
		return source.failedFor(answered.HTTPStatusCode(), reason, err)
	case errors.As(err, new(*processcreds.ProviderError)):
		return failure.Outage.Failf("the AWS profile's credential_process gave no keys").
			WithHint("run that command by itself to see why")
	case isFile:
		return failure.Outage.Failf("cannot read AWS's credentials: %v", file).WithHint(awsIdentityHint)
	case errors.As(err, new(net.Error)):
		return source.failed(0, err)
	}
	return failure.Outage.Failf("found no AWS credentials").
		WithHint("%s; `aws sts get-caller-identity` shows what is wrong with one that is there",
			awsIdentityHint)
}

func (l awsLogin) Refused(r *vault.Refusal, usual *failure.Error) (*failure.Error, time.Duration) {
	switch {
	case r.Mentions("SignatureDoesNotMatch"):
		return failure.Denial.Failf("STS refused the signature of the aws login, which is for %s (%s)", l.region, r.Brief()).
			WithHint("set `region` in the auth block to that of the mount's sts_endpoint, " +
				"and check this machine's clock"), 0
	case r.Mentions("received error code 403"):
		return failure.Denial.Failf("STS refused the keys that the aws login was signed with (%s)", r.Brief()).
			WithHint("`aws sts get-caller-identity` makes the same call"), 0
	case r.Mentions("error making upstream request"):
		return failure.Outage.Failf("Vault cannot reach STS, which it needs for the aws login (%s)", r.Brief()).
			WithHint("see Vault's log; credd tries again at the next request"), 0
	case usual.Hint != "":
		return usual, 0
	case r.Mentions("X-Vault-AWS-IAM-Server-ID"):
		return usual.WithHint("set `server_id` in the auth block " +
			"to the mount's iam_server_id_header_value"), 0
	}
	return l.role.pointAt(usual), 0
}
