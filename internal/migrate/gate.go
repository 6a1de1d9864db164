package migrate

import (
	"context"
	"errors"
	"time"

	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/vault"
)

// A gate says whether credd can take the place of a login on disk. Each login has
// to pass one before the wiring hides it, and a new one before it is cut.
//
// A gate reads each secret from Vault once, and asks the daemon once for each host
// of that secret. So a host with many logins costs no more calls than one with few.
type gate struct {
	daemon  *daemon
	vaults  *vaults
	secrets map[place]*heldSecret
}

// A place is where a rule has its secret for one client.
type place struct {
	rule   *rule.Rule
	call   vault.Call
	client credential.Client
}

// A heldSecret is what a gate has learnt about a place.
type heldSecret struct {
	secret
	err    error
	served map[string]error // by host: the outcome of asking the daemon
}

// A shortfall is a gate's reason to leave a login on disk, as opposed to a failure
// to find out. It continues a sentence about the login's rule.
type shortfall string

func (s shortfall) Error() string { return string(s) }

const errDiffers shortfall = "it gives another login, or none"

func isShortfall(err error) bool { return errors.As(err, new(shortfall)) }

// checkLasting returns a shortfall for a secret that Vault is going to delete.
func checkLasting(path string, reply credential.Reply) error {
	if reply.Deleted.IsZero() {
		return nil
	}
	return shortfall("Vault will delete " + path + " on " + reply.Deleted.Format(time.DateOnly) +
		", by its delete_version_after")
}

func newGate(d *daemon, v *vaults) *gate { return &gate{d, v, map[place]*heldSecret{}} }

// check returns nil if Vault holds this very login for good, and the daemon serves it.
func (g *gate) check(ctx context.Context, l *credfile.Login) error {
	return g.checkAs(ctx, l, l.Credential.Username)
}

// checkAs is check for a request that names this user, or none.
func (g *gate) checkAs(ctx context.Context, l *credfile.Login, user string) error {
	match := matchOf(g.daemon.config.Rules, l)
	if match.Rule == nil || match.Params != nil || match.Exchange != "" {
		return errDiffers
	}
	for _, path := range match.Paths {
		at := place{match.Rule, vault.Call{Path: path.Expand(match.Vars)}, l.Client}
		if match.Query != nil {
			at.call.Query = match.Query.ExpandQuery(match.Vars)
		}
		held := g.secretAt(ctx, at)
		switch {
		case failure.Absent.Is(held.err):
			continue
		case held.read == nil:
			return held.err
		}
		if answer, found := held.answerTo(l, user); !found || !l.Is(answer) {
			return errDiffers
		}
		if held.err != nil {
			return held.err
		}
		err, asked := held.served[l.Host()]
		if !asked {
			err = g.daemon.checkServes(l, user)
			held.served[l.Host()] = err
		}
		return err
	}
	return errDiffers
}

func (g *gate) secretAt(ctx context.Context, at place) *heldSecret {
	if held := g.secrets[at]; held != nil {
		return held
	}
	reply, err := g.vaults.read(ctx, at.rule.Vault, at.call)
	held := &heldSecret{err: err, served: map[string]error{}}
	switch {
	case errors.Is(err, errNotKV):
		held.err = shortfall(at.call.Path + " is not a stored secret")
	case err == nil:
		held.secret = secret{reply.Data, at.rule.Shape.Open(reply.Data, at.client)}
		held.err = checkLasting(at.call.Path, reply)
	}
	g.secrets[at] = held
	return held
}
