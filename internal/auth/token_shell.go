package auth

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"sync"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/vault"
)

// A shellToken is the one that `vault login` or `bao login` left, with a token
// helper or else in ~/.vault-token.
//
// Neither the file nor every helper says which Vault its token is for. That is
// then taken to be the one in VAULT_ADDR: of the shell that started credd, and of
// each caller.
type shellToken struct {
	Place
	file      string
	elsewhere bool // credd's own shell points at another Vault
	callers   *callers

	last credential.Secret // that was taken for this Vault's; guarded by callers.mu
}

// callers is what their VAULT_ADDR has shown. It outlasts a change of token.
type callers struct {
	mu       sync.Mutex
	spelling string            // of this Vault's address, on which a helper may key its tokens
	foreign  credential.Secret // that was kept when the last caller pointed at another Vault
	recheck  bool              // a helper has yet to be asked for that, being too slow to ask for each caller
}

func newShellToken(p Place) *shellToken {
	t := &shellToken{Place: p, file: p.inHome(".vault-token"), callers: &callers{spelling: cmp.Or(p.Written, p.Address)}}
	own := cmp.Or(p.Env.Get("VAULT_ADDR"), p.Env.Get("BAO_ADDR"))
	if file := p.Env.Get("BAO_TOKEN_PATH"); file != "" {
		t.file, own = file, cmp.Or(p.Env.Get("BAO_ADDR"), own)
	}
	switch {
	case own == "":
	case p.IsAt(own):
		t.callers.spelling = own
		if helper, _ := p.findHelper(); helper == "" {
			t.last, _ = readSecret(t.file) // a command under `credd run` may point elsewhere from its start
		}
	default:
		t.elsewhere = true
	}
	return t
}

func (t *shellToken) TakeOverFrom(old vault.Auth) {
	t.last = credential.Secret{} // the file may have changed since credd's shell was last seen
	if before, same := old.Given.(*shellToken); same && t.IsAt(before.Address) {
		t.callers = before.callers
	}
}

func (t *shellToken) NoteCaller(address string) {
	t.callers.mu.Lock()
	defer t.callers.mu.Unlock()
	switch {
	case address == "":
	case t.IsAt(address):
		t.callers.spelling, t.callers.foreign, t.callers.recheck = address, credential.Secret{}, false
	default:
		t.callers.recheck = true
		if inFile, _ := readSecret(t.file); inFile.Len() > 0 {
			t.callers.foreign = inFile
		}
	}
}

func (t *shellToken) Hint() string {
	t.callers.mu.Lock()
	defer t.callers.mu.Unlock()
	if t.elsewhere || t.callers.foreign.IsSet() {
		return t.hintElsewhere()
	}
	return "run `vault login`; credd needs no restart"
}

func (t *shellToken) hintElsewhere() string {
	return "set VAULT_ADDR to " + t.Address + " and run `vault login`; " +
		"or, from any shell, `vault login -address=" + t.Address + " -token-only | credd login -`"
}

func (t *shellToken) Token(ctx context.Context) (secret credential.Secret, err error) {
	helper, err := t.findHelper()
	switch {
	case err != nil:
	case helper != "":
		secret, err = t.readHelper(ctx, helper)
	default:
		secret, err = t.readFile()
	}
	return secret, checkToken(secret, err, t.Hint())
}

func (t *shellToken) readFile() (credential.Secret, error) {
	if t.elsewhere {
		return credential.Secret{}, t.noToken(t.file)
	}
	found, err := readSecret(t.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return found, err
	}
	return t.unlessForeign(found, t.file)
}

// readHelper learns whether the helper keeps a token for each Vault by asking it
// about one that cannot exist.
func (t *shellToken) readHelper(ctx context.Context, helper string) (credential.Secret, error) {
	t.callers.mu.Lock()
	spelling, inDoubt := t.callers.spelling, t.elsewhere || t.callers.recheck
	t.callers.mu.Unlock()
	found, err := t.askHelper(ctx, helper, spelling)
	if err != nil {
		return found, err
	}
	if inDoubt {
		forAnyVault, err := t.askHelper(ctx, helper, "https://vault.invalid")
		if ctx.Err() != nil {
			return credential.Secret{}, cmp.Or(err, ctx.Err())
		}
		t.callers.mu.Lock()
		t.callers.recheck = false
		if forAnyVault.Len() > 0 {
			t.callers.foreign = forAnyVault
		}
		t.callers.mu.Unlock()
	}
	return t.unlessForeign(found, helper)
}

// unlessForeign returns the last token in place of one that is another Vault's.
func (t *shellToken) unlessForeign(found credential.Secret, source string) (credential.Secret, error) {
	t.callers.mu.Lock()
	defer t.callers.mu.Unlock()
	switch {
	case !found.Equal(t.callers.foreign):
		t.last = found
	case t.last.Len() == 0:
		return t.last, t.noToken(source)
	}
	return t.last, nil
}

func (t *shellToken) noToken(source string) error {
	return failure.Denial.Failf("there is no token for Vault at %s: VAULT_ADDR names another Vault, "+
		"so the token from %s is taken to be that one's", t.Address, source).WithHint("%s", t.hintElsewhere())
}
