package browser

import (
	"context"
	"crypto/subtle"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"credd/internal/failure"
)

// maxReplyBytes bounds a posted form, and leaves room for an ID token with many groups.
const maxReplyBytes = 256 << 10

// A callback is the web server on localhost to which the provider sends the
// browser back. Any page or local user can call it, so only a request with the
// login's state counts, and only the first of those.
type callback struct {
	outcome chan error // gets one value

	state    string
	finish   func(reply url.Values) error
	warn     func()
	answered atomic.Bool
	server   *http.Server
}

func listen(port int, state string, out io.Writer, finish func(url.Values) error) (*callback, error) {
	listeners, err := listenOnLocalhost(port)
	if errors.Is(err, syscall.EADDRINUSE) {
		return nil, failure.Fault.Failf("port %d is in use, and the browser has to come back to it", port).
			WithHint("end the program that is listening there, or set `port` in the auth block")
	}
	if err != nil {
		return nil, failure.Fault.Failf("cannot wait for the browser: %v", err).
			WithHint("set `port` in the auth block to one that you may listen on")
	}

	c := &callback{outcome: make(chan error, 1), state: state, finish: finish}
	c.warn = sync.OnceFunc(func() {
		fmt.Fprintln(out, "credd: ignored a callback that does not belong to this login; still waiting")
	})
	mux := http.NewServeMux()
	mux.Handle("/oidc/callback", c)
	c.server = &http.Server{Handler: mux, ReadTimeout: 10 * time.Second}
	for _, listener := range listeners {
		go func() { _ = c.server.Serve(listener) }() // It ends at close.
	}
	return c, nil
}

// listenOnLocalhost takes both of localhost's addresses, since a browser may
// choose either, and whoever held the other would get the reply.
func listenOnLocalhost(port int) ([]net.Listener, error) {
	v4, err := net.Listen("tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(port)))
	if err != nil {
		return nil, err
	}
	v6, err := net.Listen("tcp", net.JoinHostPort("::1", strconv.Itoa(port)))
	switch {
	case errors.Is(err, syscall.EADDRINUSE):
		v4.Close()
		return nil, err
	case err != nil:
		return []net.Listener{v4}, nil // This machine has no IPv6.
	}
	return []net.Listener{v4, v6}, nil
}

// close lets the last page reach the browser. It does not wait long, since
// browsers open spare connections and send nothing on them.
func (c *callback) close() {
	ctx, cancel := context.WithTimeout(context.Background(), 250*time.Millisecond)
	defer cancel()
	_ = c.server.Shutdown(ctx)
	_ = c.server.Close()
}

func (c *callback) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.Body = http.MaxBytesReader(w, r.Body, maxReplyBytes)
	_ = r.ParseForm() // What it cannot read has no state.
	err := c.take(r.Form)
	switch {
	case errors.Is(err, errForeign):
		c.warn()
		show(w, http.StatusBadRequest, "This page does not belong to the login that credd is waiting for.")
		return
	case errors.Is(err, errAnswered):
		show(w, http.StatusConflict, "This login has had its answer. See your terminal.")
	case err != nil:
		show(w, http.StatusForbidden, failure.Describe(err))
	default:
		show(w, http.StatusOK, "You are logged in to Vault, and can close this page.")
	}
	c.end(err)
}

// What take says of a reply that does not count.
var (
	errForeign  = errors.New("the reply is not for this login")
	errAnswered = errors.New("the login has had its reply")
)

// take finishes the login with the provider's reply, however that has arrived.
func (c *callback) take(reply url.Values) error {
	if subtle.ConstantTimeCompare([]byte(reply.Get("state")), []byte(c.state)) != 1 {
		return errForeign
	}
	if c.answered.Swap(true) {
		return errAnswered
	}
	if err := providerRefusal(reply.Get("error")); err != nil {
		return err
	}
	return c.finish(url.Values{
		"state": {c.state}, "code": {reply.Get("code")}, "id_token": {reply.Get("id_token")},
	})
}

// end reports what became of this login's reply, unless that was a repeat.
func (c *callback) end(err error) {
	if !errors.Is(err, errAnswered) {
		c.outcome <- err
	}
}

// providerRefusal describes the error code of a provider's reply, if it has one.
func providerRefusal(code string) error {
	if code == "" {
		return nil
	}
	// The code goes to a terminal, so it may be nothing but a word.
	if !regexp.MustCompile(`^\w{1,64}$`).MatchString(code) {
		code = "an unknown error"
	}
	return failure.Denial.Failf("the identity provider did not sign you in (%s)", code).
		WithHint("try again, or ask whether your account may use Vault")
}

// show sends a whole page at once, as plain text, in which nothing can run.
func show(w http.ResponseWriter, status int, text string) {
	text += "\n"
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Content-Length", strconv.Itoa(len(text)))
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// A browser that has left misses nothing that the terminal does not say.
	_, _ = io.WriteString(w, text)
	_ = http.NewResponseController(w).Flush()
}
