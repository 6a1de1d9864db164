package broker

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"credd/internal/cache"
	"credd/internal/clock"
	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/rule"
	"credd/internal/shape"
	"credd/internal/wire"
)

func wholeSeconds(d time.Duration) int64 { return int64(d / time.Second) }

func ruleReport(r *rule.Rule) wire.RuleReport {
	return wire.RuleReport{Pattern: r.Pattern.Text, Source: r.Source, Clients: r.Clients, Vault: r.Vault}
}

func (s *session) entryReport(held cache.Snapshot) wire.EntryReport {
	now := s.broker.options.Now()
	report := wire.EntryReport{
		Path: held.Key.Path, Vault: s.settings.Name, Exchange: held.Key.Exchange,
		Minted: held.Reply.Minted, AgeSeconds: wholeSeconds(clock.Age(now, held.Fetched)), Rejected: held.Rejected,
	}
	if !held.Reply.Ends.IsZero() {
		report.SecondsLeft = wholeSeconds(max(clock.Left(now, held.Reply.Ends), 0))
	}
	return report
}

// Logins describes each Vault's login, the default's first, without calling Vault.
func (b *Broker) Logins() []wire.LoginReport { return b.current.Load().logins() }

func (s *snapshot) logins() []wire.LoginReport {
	var reports []wire.LoginReport
	for _, v := range s.config.Vaults() {
		status := s.sessions[v.Name].vault.Status()
		report := wire.LoginReport{
			Name: v.Name, Address: v.Address, Namespace: v.Namespace,
			Method: v.Auth.Method, Unused: !s.config.Uses(v.Name),
			LoggedIn: status.LoggedIn, SecondsLeft: wholeSeconds(status.Left + time.Second - 1),
			LimitedUses: status.LimitedUses, Leases: status.Leases,
		}
		if status.Err != nil {
			cause := failure.From(status.Err)
			report.Error, report.Hint = cause.Message, cause.Hint
		}
		reports = append(reports, report)
	}
	return reports
}

// checkGivenTokens asks about each token that credd did not log in for. Only
// Vault knows when one ends, since its owner may renew or revoke it.
func (b *Broker) checkGivenTokens(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	defer cancel()
	c := b.Config()
	var checks sync.WaitGroup
	for _, v := range c.Vaults() {
		if c.Uses(v.Name) && !v.Auth.Describe().LogsIn() {
			checks.Go(func() { _ = b.CheckLogin(ctx, v.Name) }) // a refusal shows in the report
		}
	}
	checks.Wait()
}

// Status describes the rules that exist for a caller, and what they have cached.
func (b *Broker) Status(ctx context.Context, uid uint32) wire.StatusReport {
	b.checkGivenTokens(ctx)
	s := b.current.Load()
	logins := s.logins()
	report := wire.StatusReport{
		Login: logins[0], Vaults: logins[1:],
		Cache: []wire.EntryReport{}, Refused: b.refusals.standing(s, uid),
		Config: wire.ConfigReport{
			File: s.config.File, Includes: s.config.Includes, RememberSeconds: wholeSeconds(s.config.Remember),
			Rules: []wire.RuleReport{}, SSHKeys: []string{}, AWSProfiles: []string{},
		},
	}
	usable := map[string]bool{}
	for _, r := range s.config.Reads() {
		switch {
		case !r.UIDs.Has(uid):
			report.Config.HiddenRules++
			continue
		case r.Serves(credential.SSH, uid):
			report.Config.SSHKeys = append(report.Config.SSHKeys, r.Name)
		case r.Serves(credential.AWS, uid):
			report.Config.AWSProfiles = append(report.Config.AWSProfiles, r.Name)
		default:
			report.Config.Rules = append(report.Config.Rules, ruleReport(r))
		}
		usable[r.ID] = true
	}
	for _, session := range s.sessions {
		for _, held := range session.cache.All() {
			if slices.ContainsFunc(held.Uses, func(u cache.Use) bool { return usable[u.Rule] }) {
				report.Cache = append(report.Cache, session.entryReport(held))
			}
		}
	}
	slices.SortFunc(report.Cache, func(a, b wire.EntryReport) int {
		return cmp.Or(strings.Compare(a.Vault, b.Vault), strings.Compare(a.Path, b.Path), strings.Compare(a.Exchange, b.Exchange))
	})
	return report
}

// Explain says how a request would be answered, without calling Vault.
func (b *Broker) Explain(ask Ask) (wire.Explanation, error) {
	s := b.current.Load()
	m := s.match(ask)
	if m.err != nil {
		return wire.Explanation{}, failure.Fault.Failf("no rule can match this: %v", m.err).
			WithHint("give [https://]host[:port][/path]")
	}
	report := wire.Explanation{Client: m.Client, Host: m.Host, Paths: []wire.PathReport{}, Near: []wire.NearMiss{}}
	for _, miss := range s.config.Rules.Near(m.query()) {
		report.Near = append(report.Near, wire.NearMiss{RuleReport: ruleReport(miss.Rule), Reason: miss.Reason})
	}
	if m.Rule != nil {
		report.Rule, report.Replace = new(ruleReport(m.Rule)), s.replaceCommand(m)
		for _, c := range m.calls() {
			report.Paths = append(report.Paths, m.pathReport(c))
		}
	}
	return report, nil
}

func (m match) pathReport(c call) wire.PathReport {
	report := wire.PathReport{Path: c.key.Path, DocumentsOnly: c.documentsOnly}
	_, err := m.endpoint()
	if held, ok := m.cached(c); ok {
		var result shape.Result
		result, err = m.read(c, held.Reply.Data)
		report.Cached, report.Fields, report.Hosts = new(m.session.entryReport(held)), result.Fields, result.Hosts
		if m.Client == credential.Git {
			report.Accounts = m.Rule.Shape.Accounts(held.Reply.Data,
				shape.Query{Client: m.Client, Target: m.Target, Spelled: m.ask.Address})
		}
	}
	err = cmp.Or(err, m.session.cache.Verdict(c.key))
	if err != nil {
		report.Error = err.Error()
	}
	return report
}
