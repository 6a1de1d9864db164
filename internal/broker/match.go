package broker

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"credd/internal/cache"
	"credd/internal/credential"
	"credd/internal/exchange"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/shape"
	"credd/internal/vault"
)

// The AWS command asks again whenever its keys have less than this left.
const awsMargin = 15 * time.Minute

// A match is a request in normal form, and the rule for it if there is one.
type match struct {
	Trace
	ask     Ask
	vars    rule.Vars
	session *session // of the rule's Vault
	err     error    // why the request has no normal form
}

// match finds the rule for a request. One that names no client is taken to be
// from the first client that has a rule.
func (s *snapshot) match(ask Ask) match {
	if ask.Client == credential.AWS || ask.Client == credential.SSH {
		return s.matchName(ask)
	}
	if ask.Client != "" {
		return s.matchAddress(ask, ask.Client)
	}
	for _, client := range credential.Clients {
		if m := s.matchAddress(ask, client); m.Rule != nil {
			return m
		}
	}
	return s.matchAddress(ask, credential.Clients[0])
}

func (s *snapshot) matchAddress(ask Ask, client credential.Client) match {
	m := match{Trace: Trace{Client: client}, ask: ask}
	m.Target, m.err = credential.NewTarget(client, ask.Address.Scheme, ask.Address.Host, ask.Address.Path)
	if m.err != nil {
		return m
	}
	m.Host = m.Target.Host()
	if winner, found := s.config.Rules.Match(m.query()); found {
		m.Rule, m.vars, m.session = winner.Rule, winner.Vars, s.sessions[winner.Vault]
	}
	return m
}

func (m match) query() rule.Query {
	return rule.Query{Client: m.Client, UID: m.ask.UID, Target: m.Target}
}

// blockTypes are those of the blocks that a client asks for by name.
var blockTypes = map[credential.Client]string{credential.SSH: "ssh_key", credential.AWS: "aws_profile"}

func (s *snapshot) matchName(ask Ask) match {
	m := match{Trace: Trace{Client: ask.Client}, ask: ask}
	for _, r := range slices.Concat(s.config.SSHKeys, s.config.AWSProfiles) {
		if r.Name == ask.Name && r.Serves(ask.Client, ask.UID) {
			m.Rule, m.Host, m.session = r, r.Name, s.sessions[r.Vault]
			return m
		}
	}
	m.err = failure.Fault.Failf("the config has no %s %.64q for uid %d",
		blockTypes[ask.Client], ask.Name, ask.UID).
		WithHint("`credd status` lists those that it has")
	return m
}

func (m match) policy() cache.Policy {
	p := cache.Policy{
		TTL: m.Rule.TTL, StaleIfError: m.Rule.StaleIfError,
		For: cache.Use{Rule: m.Rule.ID, Host: m.Host},
	}
	if n := len(m.Rule.Pattern.Segments); n > 0 {
		p.For.Path = usedPath(m.Target.Path[:n])
	}
	if m.Client == credential.AWS {
		p.Margin = awsMargin
	}
	return p
}

// usedPath spells a path so that it begins with each path that it lies below. The
// cache keeps it, so long segments are cut. At worst, a flush then drops too much.
func usedPath(segments []string) string {
	const maxSegmentBytes = 64
	var path strings.Builder
	for _, segment := range segments {
		segment = credential.TrimGit(segment)
		path.WriteString(segment[:min(len(segment), maxSegmentBytes)] + "/")
	}
	return path.String()
}

// recheck is policy for a caller that wants Vault's word as of now.
func (m match) recheck() cache.Policy { return cache.Policy{Recheck: true, For: m.policy().For} }

// A call is one that a rule makes to Vault.
type call struct {
	key           cache.Key
	documentsOnly bool
	// ends, if set, finds the end of a minted secret that has no lease.
	ends func(credential.Fields, time.Time) (time.Time, error)
}

func (c call) vault() vault.Call {
	return vault.Call{Path: c.key.Path, Params: c.key.Params, Query: c.key.Query}
}

// locate says which secret an error is about.
func (c call) locate(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", c.key.Path, err)
}

// calls returns the Vault call for each of the rule's paths.
func (m match) calls() []call {
	r := m.Rule
	var common call
	if r.Params != nil {
		common.key.Params = string(r.Params.Expand(m.vars))
	}
	if r.Query != nil {
		common.key.Query = r.Query.ExpandQuery(m.vars)
	}
	if r.Expires != nil {
		common.key.Expires, common.ends = r.Expires.String(), r.Expires.Time
	}
	if m.Client == credential.SSH && r.Params != nil {
		common.ends = certificateEnd
	}
	calls := make([]call, len(r.Paths))
	for i, path := range r.Paths {
		calls[i] = common
		calls[i].key.Path, calls[i].documentsOnly = path.Expand(m.vars), r.DocumentsOnly(path, m.Target.Name)
	}
	return calls
}

// endpoint returns where the rule's secret is exchanged, or nil if it is not.
func (m match) endpoint() (*exchange.Endpoint, error) {
	if m.Rule.Exchange == "" {
		return nil, nil
	}
	region := m.Rule.Region
	if !m.Rule.Pattern.Owns(m.Target.Name) {
		region = "" // which would take a stranger's host for a proxy in front of ECR
	}
	endpoint, err := exchange.ECR(m.Target.Host(), region)
	return &endpoint, err
}

// read finds the client's credential in a reply.
func (m match) read(c call, data credential.Fields) (result shape.Result, err error) {
	switch {
	case m.Client == credential.AWS:
		result.Credential, err = shape.AWSKeys(data)
		result.Found, result.Fields = err == nil, []string{"access_key"}
	case m.Rule.Name != "":
		result.Found = true // its caller wants the data as it is
	default:
		result, err = m.Rule.Shape.Read(data, m.shapeQuery(c))
	}
	return result, c.locate(err)
}

func (m match) shapeQuery(c call) shape.Query {
	q := shape.Query{Client: m.Client, Target: m.Target, Spelled: m.ask.Address, DocumentsOnly: c.documentsOnly}
	if m.Client.Traits().SendsUsername {
		q.Username, q.Password = m.ask.Offered.Username, m.ask.Offered.Password
	}
	return q
}

// cached returns the value that read would be given for c, if there is one.
func (m match) cached(c call) (cache.Snapshot, bool) {
	held, ok := m.session.cache.Peek(c.key)
	if endpoint, _ := m.endpoint(); ok && endpoint != nil {
		return m.session.cache.Peek(exchangeKey(c, held.ID, *endpoint))
	}
	return held, ok
}

// locate says which host and rule an error belongs to.
func (m match) locate(err error) error {
	switch {
	case err == nil || m.Rule.Source == "":
		return err
	case m.Rule.Name != "":
		return fmt.Errorf("%s %q: %w (at %s)", blockTypes[m.Client], m.Rule.Name, err, m.Rule.Source)
	}
	return fmt.Errorf("%s: %w (rule at %s)", m.Host, err, m.Rule.Source)
}
