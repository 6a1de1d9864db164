package check

import (
	"context"
	"crypto/sha256"
	"net/http"
	"sync"
	"sync/atomic"

	"credd/internal/credential"
)

// maxRefusals is how many sources a login may fail for before it has worked.
// Hosts lock an account after some failures. The second try is for a first source
// that only this account may not read.
const maxRefusals = 2

// A trialKey is one password, as one client sends it to one host.
type trialKey struct {
	host     string
	client   credential.Client
	password [sha256.Size]byte
}

// A trial holds back the sources that would send a login, until the host has
// accepted it.
type trial struct {
	turns    chan struct{} // a source that is refused keeps its turn
	accepted chan struct{} // closed once the login has worked
	spent    chan struct{} // closed once each turn has ended in a refusal

	accept   func()
	mu       sync.Mutex
	refusals []verdict

	// A registry that gives a token for any login is asked once whether this one is right.
	confirm sync.Once
	ignored atomic.Bool // it is wrong, and the registry treats it as none
}

func (c *checker) trialOf(r request, password credential.Secret) *trial {
	key := trialKey{r.host(), r.client, sha256.Sum256([]byte(password.Reveal()))}
	return c.trials.get(key, func() *trial {
		t := &trial{
			turns:    make(chan struct{}, maxRefusals),
			accepted: make(chan struct{}), spent: make(chan struct{}),
		}
		t.accept = sync.OnceFunc(func() { close(t.accepted) })
		return t
	})
}

// An attempt asks for one source. loginStatus is the HTTP status with which the
// host answered the login, or 0 if it was sent none.
type attempt func() (v verdict, loginStatus int)

// try makes an attempt, unless the host has only ever refused the login. The
// verdict is then that of an earlier refusal.
func (t *trial) try(ctx context.Context, ask attempt) (v verdict, tried bool) {
	select {
	case t.turns <- struct{}{}:
		return t.takeTurn(ask), true
	case <-t.spent:
		if !isClosed(t.accepted) {
			v = t.refusals[0]
			v.detail += "; it was not sent again for these, lest the host lock the account"
			return v, false
		}
	case <-t.accepted:
	case <-ctx.Done(): // the attempt fails at once, and says why
	}
	v, _ = ask()
	return v, true
}

func (t *trial) takeTurn(ask attempt) verdict {
	v, status := ask()
	if status/100 == 2 || status == http.StatusNotFound {
		t.accept()
	}
	if status != http.StatusUnauthorized {
		<-t.turns
		return v
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.refusals = append(t.refusals, v)
	if len(t.refusals) == maxRefusals {
		close(t.spent)
	}
	return v
}

func isClosed(signal chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
