package auth

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"

	"github.com/aws/smithy-go/middleware"
	smithyhttp "github.com/aws/smithy-go/transport/http"

	"credd/internal/credential"
	"credd/internal/vault"
)

// A witness sees the calls that get one proof from a cloud. The SDKs choose what
// to send, so only this way can a refusal be shown without any of that in it.
type witness struct {
	via http.RoundTripper

	mu      sync.Mutex
	sent    []credential.Secret
	status  int    // of the last reply, if that was a refusal
	refusal []byte // its body
}

// isSecretName reports whether a cloud takes a secret in a header or field of this name.
func isSecretName(name string) bool {
	endings := []string{"authorization", "token", "secret", "assertion", "identity-header"}
	return slices.ContainsFunc(endings, func(ending string) bool { return strings.HasSuffix(strings.ToLower(name), ending) })
}

func (w *witness) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	var body []byte
	if req.Body != nil && req.Body != http.NoBody {
		var err error
		if body, err = drain(&req.Body); err != nil {
			return nil, err
		}
	}
	w.note(req.Header, body)
	resp, err := w.via.RoundTrip(req)
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status, w.refusal = 0, nil
	if err == nil && resp.StatusCode >= http.StatusBadRequest {
		w.status = resp.StatusCode
		w.refusal, _ = drain(&resp.Body) // the status stands without it
	}
	return resp, err
}

// drain returns a body, and leaves it to be read again.
func drain(body *io.ReadCloser) ([]byte, error) {
	defer (*body).Close()
	text, err := io.ReadAll(io.LimitReader(*body, maxProofBytes))
	*body = io.NopCloser(bytes.NewReader(text))
	return text, err
}

// watchAWS is for the AWS SDK, which needs a transport of its own type to honour AWS_CA_BUNDLE.
func (w *witness) watchAWS(stack *middleware.Stack) error {
	return stack.Deserialize.Add(middleware.DeserializeMiddlewareFunc("witness", func(
		ctx context.Context, in middleware.DeserializeInput, next middleware.DeserializeHandler,
	) (middleware.DeserializeOutput, middleware.Metadata, error) {
		if req, ok := in.Request.(*smithyhttp.Request); ok {
			var body []byte
			if stream := req.GetStream(); stream != nil && req.IsStreamSeekable() {
				body, _ = io.ReadAll(stream) // it is in memory
				_ = req.RewindStream()
			}
			w.note(req.Header, body)
		}
		return next.HandleDeserialize(ctx, in)
	}), middleware.After)
}

// note keeps the secrets among a request's headers and fields.
func (w *witness) note(headers http.Header, body []byte) {
	fields, _ := url.ParseQuery(string(body)) // it is a form or JSON
	var members map[string]string
	_ = json.Unmarshal(body, &members)
	for name, value := range members {
		fields.Add(name, value)
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, named := range []map[string][]string{headers, fields} {
		for name, values := range named {
			if isSecretName(name) {
				w.sent = append(w.sent, credential.NewSecret(strings.TrimPrefix(strings.Join(values, " "), "Bearer ")))
			}
		}
	}
}

// quote returns a service's words as they may be shown.
func (w *witness) quote(text string) string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return vault.Quote(text, w.sent...)
}

// refused returns the status of the last reply if that was a refusal, and else 0.
func (w *witness) refused() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.status
}

// reason returns that of the last refusal, from where OAuth, Google, Azure or GitHub puts it.
func (w *witness) reason() string {
	var flat struct {
		Description    string `json:"error_description"`
		Message, Error string
	}
	var nested struct{ Error struct{ Message string } }
	w.mu.Lock()
	_, _ = json.Unmarshal(w.refusal, &flat), json.Unmarshal(w.refusal, &nested) // each takes what fits
	w.mu.Unlock()
	return w.quote(cmp.Or(flat.Description, flat.Message, nested.Error.Message, flat.Error))
}
