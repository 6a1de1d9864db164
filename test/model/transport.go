package model

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"
)

// Forever is a delay that only the caller's deadline ends.
const Forever = 100 * 365 * 24 * time.Hour

// A Fault is what goes wrong with one call. The zero Fault is nothing.
type Fault struct {
	Delay time.Duration // before Vault sees the call
	Lag   time.Duration // after Vault has acted, before the reply arrives

	// Status or Err takes the place of Vault's reply. Vault then does nothing,
	// unless Applied is set.
	Status  int
	Body    string // goes with Status; by default an error in Vault's format
	Err     error
	Applied bool
}

func (f Fault) replacesReply() bool { return f.Status != 0 || f.Err != nil }

// A Verdict is Vault's reason for a refusal, which its reply may not make plain.
type Verdict string

// The verdicts. A success, and any other refusal, has none.
const (
	DeadToken Verdict = "dead token"
	Denied    Verdict = "denied" // by policy
	Absent    Verdict = "absent" // of a stored secret or a lease
)

// A Call is one request, and what became of it.
type Call struct {
	Method    string
	Path      string // what follows /v1/
	Query     string
	Namespace string // the header
	Token     string
	Body      string
	Sent      time.Time

	Fault   Fault
	Ended   time.Time // zero while the caller waits
	Status  int       // as the caller saw it; zero if no reply arrived
	Verdict Verdict
	Made    string // the token, minted secret or stored password in Vault's reply
}

func (c Call) String() string { return fmt.Sprintf("%s %s: %d", c.Method, c.Path, c.Status) }

// Heard reports whether the caller got Vault's own reply.
func (c Call) Heard() bool { return c.Status != 0 && !c.Fault.replacesReply() }

// SetHook has hook choose the fault of each later call, or removes the hook if
// it is nil. The hook may block, and may call the Vault's methods.
func (v *Vault) SetHook(hook func(Call) Fault) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.hook = hook
}

// Break gives a fault to every call whose path starts with prefix.
func (v *Vault) Break(prefix string, fault Fault) { v.BreakNext(-1, prefix, fault) }

// BreakNext is [Vault.Break] for the next n such calls only.
func (v *Vault) BreakNext(n int, prefix string, fault Fault) {
	v.SetHook(func(c Call) Fault {
		v.mu.Lock()
		defer v.mu.Unlock()
		if n == 0 || !strings.HasPrefix(c.Path, prefix) {
			return Fault{}
		}
		n--
		return fault
	})
}

// Calls returns every call whose path starts with prefix, oldest first.
func (v *Vault) Calls(prefix string) []Call {
	v.mu.Lock()
	defer v.mu.Unlock()
	var calls []Call
	for _, call := range v.calls {
		if strings.HasPrefix(call.Path, prefix) {
			calls = append(calls, *call)
		}
	}
	return calls
}

// Count returns how many calls have a path that starts with prefix.
func (v *Vault) Count(prefix string) (count int) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, call := range v.calls {
		if strings.HasPrefix(call.Path, prefix) {
			count++
		}
	}
	return count
}

// ForgetCalls empties the record of calls, for a test that measures memory.
func (v *Vault) ForgetCalls() {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.calls = nil
}

// RoundTrip answers a request, whatever its host.
func (v *Vault) RoundTrip(req *http.Request) (*http.Response, error) {
	var sent []byte
	if req.Body != nil {
		defer req.Body.Close()
		var err error
		if sent, err = io.ReadAll(req.Body); err != nil {
			return nil, err
		}
	}
	if err := req.Context().Err(); err != nil {
		return nil, err
	}
	call := &Call{
		Method: req.Method, Path: strings.TrimPrefix(req.URL.Path, "/v1/"), Query: req.URL.RawQuery,
		Namespace: req.Header.Get("X-Vault-Namespace"), Token: req.Header.Get("X-Vault-Token"),
		Body: string(sent), Sent: v.Now(),
	}
	fault := v.begin(call)
	status, body, err := v.exchange(req.Context(), call, fault)

	v.mu.Lock()
	defer v.mu.Unlock()
	call.Fault, call.Ended, call.Status = fault, v.Now(), status
	if err != nil {
		return nil, err
	}
	return &http.Response{
		StatusCode:    status,
		Header:        http.Header{"Content-Type": {"application/json"}},
		Body:          io.NopCloser(bytes.NewReader(body)),
		ContentLength: int64(len(body)),
		Request:       req,
	}, nil
}

// ServeHTTP is for tests that need real connections.
func (v *Vault) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	resp, err := v.RoundTrip(req)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	defer resp.Body.Close()
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(resp.StatusCode)
	_, _ = io.Copy(w, resp.Body) // the caller may have gone
}

// begin records a call, and returns its fault.
func (v *Vault) begin(call *Call) Fault {
	v.mu.Lock()
	v.calls = append(v.calls, call)
	hook := v.hook
	v.mu.Unlock()
	if hook == nil {
		return Fault{}
	}
	return hook(*call)
}

func (v *Vault) exchange(ctx context.Context, call *Call, fault Fault) (int, []byte, error) {
	if err := wait(ctx, fault.Delay); err != nil {
		return 0, nil, err
	}
	var answer reply
	if fault.Applied || !fault.replacesReply() {
		v.mu.Lock()
		answer = v.handle(call)
		v.mu.Unlock()
	}
	if err := wait(ctx, fault.Lag); err != nil {
		return 0, nil, err
	}
	switch {
	case fault.Err != nil:
		return 0, nil, fault.Err
	case fault.Body != "":
		return fault.Status, []byte(fault.Body), nil
	case fault.Status != 0:
		answer = refusal(fault.Status, http.StatusText(fault.Status))
	}
	if answer.status == http.StatusNoContent {
		return answer.status, nil, nil
	}
	body, err := json.Marshal(answer.body)
	return answer.status, body, err
}

func wait(ctx context.Context, delay time.Duration) error {
	if delay == 0 {
		return nil
	}
	select {
	case <-time.After(delay):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
