package broker

import (
	"context"
	"slices"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/shape"
	"credd/internal/wire"
)

const (
	dependsOnRequest = "depends on the request; try `credd get URL`"
	anyECRHost       = "public.ecr.aws"
)

// Probe follows one of the caller's rules as far as it can without a real request
// and without minting, and says how far that was. The request's Name is the
// rule's pattern, or the name of an ssh_key or an aws_profile.
func (b *Broker) Probe(ctx context.Context, ask Ask) (string, error) {
	return onSnapshot(ctx, b, func(ctx context.Context, s *snapshot) (string, error) {
		if blockTypes[ask.Client] == "" {
			return s.matchPattern(ask).probe(ctx)
		}
		return s.matchName(ask).probe(ctx)
	})
}

// matchPattern makes up a request for the rule with this pattern. Each wildcard
// gets a stand-in, for which there is probably no secret.
func (s *snapshot) matchPattern(ask Ask) match {
	pattern, _ := rule.ParsePattern(ask.Name) // no rule has one that does not parse
	name, _ := pattern.ExactName()
	rules := s.config.Rules.Around(name)
	i := slices.IndexFunc(rules, func(r *rule.Rule) bool {
		return r.Pattern.Text == ask.Name && r.Serves(ask.Client, ask.UID)
	})
	if i < 0 {
		return match{err: failure.Fault.Failf("the rule is gone from the config").WithHint("try again")}
	}
	r := rules[i]
	target, err := credential.ParseTarget(credential.Git, r.Pattern.URL("probe"))
	if err != nil {
		return match{err: err}
	}
	target.HTTP = target.HTTP && ask.Client.Traits().SendsScheme
	vars := r.Pattern.Vars(target)
	if _, exact := r.Pattern.ExactHost(); r.Exchange != "" && !exact {
		target.Name = anyECRHost // a stand-in names no region, and a probe makes no exchange
	}
	return match{
		Trace: Trace{Client: ask.Client, Host: r.Pattern.Text, Target: target, Rule: r},
		vars:  vars, session: s.sessions[r.Vault],
	}
}

func (m match) probe(ctx context.Context) (string, error) {
	if m.err != nil {
		return "", m.err
	}
	r := m.Rule
	answer, err := m.resolve(ctx, m.recheck(), noMinting)
	literal := r.Name != "" || r.Pattern.URL("probe") == r.Pattern.URL("*")
	switch {
	case failure.Absent.Is(err) && r.Writable:
		return "nothing is stored yet; a login will write " + r.Paths[0].String(), nil
	case failure.Denial.Is(err) && !failure.From(err).Login && !literal && !r.Fixed():
		return dependsOnRequest, nil
	case err != nil:
		return "", err
	case answer.Mints && answer.Data != nil:
		return answer.Path + " has AWS keys to exchange", nil
	case answer.Mints:
		return m.probeMint(ctx, answer.call)
	case m.Client == credential.SSH:
		signer, err := shape.PrivateKey(answer.Data, r.Shape.Password)
		if err != nil {
			return "", m.locate(err)
		}
		return answer.Path + " has an " + signer.PublicKey().Type() + " key", nil
	case answer.Found:
		return answer.Path + " has " + answer.Fields[0], nil // the username is not every client's
	case literal:
		return wire.NoCredential, nil
	}
	return dependsOnRequest, nil
}

func (m match) probeMint(ctx context.Context, c call) (string, error) {
	if err := m.session.vault.Allowed(ctx, c.vault()); err != nil {
		return "", m.locate(m.session.restartIfTokenChanged(err))
	}
	path := m.Rule.Paths[slices.IndexFunc(m.calls(), func(other call) bool { return other.key == c.key })]
	if m.Client == credential.SSH {
		return "may be signed at " + path.String(), nil
	}
	return "may mint at " + path.String(), nil
}
