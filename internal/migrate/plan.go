package migrate

import (
	"cmp"
	"os"
	"slices"
	"strings"
	"unicode/utf8"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/credfile"
	"credd/internal/rule"
)

// A host is the logins of one client that one rule would take the place of.
type host struct {
	client  credential.Client
	pattern rule.Pattern
	items   []*Item
	others  []*Item // in files that are not being imported

	// The rest is set for a host that moves.
	moving  []*Item
	secret  secret
	rule    config.NewRule
	hasRule bool // the config has that rule already
}

// plan returns the hosts that can move, and gives every other item its outcome.
func plan(items []*Item, others []*Item, o Options, rules *rule.Set) []*host {
	byKey := map[string]*rule.Rule{}
	for _, r := range rules.All() {
		for _, client := range r.Clients {
			if r.Serves(client, uint32(os.Getuid())) {
				byKey[keyOf(client, r.Pattern)] = r
			}
		}
	}
	var moving []*host
	for _, h := range groupByHost(items, others) {
		h.rule = h.newRule(o)
		existing := byKey[keyOf(h.client, h.pattern)]
		h.hasRule = existing != nil
		if h.hasRule && !readsOnly(existing, h.rule) {
			continue // the user's rule stands, and the daemon says what it serves
		}
		if !h.hasRule {
			h.spareWiderRule(rules)
		}
		if h.chooseSecret() {
			moving = append(moving, h)
		}
	}
	for _, item := range items {
		if item.Outcome == "" {
			item.set(Skipped, cmp.Or(item.Unused, item.Unfit))
		}
	}
	return moving
}

func groupByHost(items []*Item, others []*Item) []*host {
	var hosts []*host
	byKey := map[string]*host{}
	for _, item := range items {
		pattern, key, ok := patternOf(item.Login)
		if !ok {
			item.set(Skipped, cmp.Or(item.Unused, item.Unfit, "it names no host that a rule could match"))
			continue
		}
		if byKey[key] == nil {
			byKey[key] = &host{client: item.Client, pattern: pattern}
			hosts = append(hosts, byKey[key])
		}
		byKey[key].items = append(byKey[key].items, item)
	}
	for _, other := range others {
		if _, key, _ := patternOf(other.Login); byKey[key] != nil {
			byKey[key].others = append(byKey[key].others, other)
		}
	}
	return hosts
}

// patternOf returns the pattern of the rule that would take a login's place, and its key.
func patternOf(l *credfile.Login) (pattern rule.Pattern, key string, ok bool) {
	pattern, err := rule.ParsePattern(l.Pattern)
	if err != nil || pattern.Open() || len(pattern.Captures()) > 0 {
		return rule.Pattern{}, "", false
	}
	return pattern, keyOf(l.Client, pattern), true
}

// keyOf is equal for two rules that would tie.
func keyOf(client credential.Client, pattern rule.Pattern) string {
	return string(client) + " " + pattern.URL("*")
}

// newRule gives each client a secret of its own, so that `docker login` leaves
// git's password for the same host alone.
func (h *host) newRule(o Options) config.NewRule {
	leaf := string(h.client)
	if h.pattern.HTTP {
		leaf += "-http"
	}
	// In a Vault policy, * would be a wildcard.
	_, place, _ := strings.Cut(h.pattern.URL("_"), "://")
	_, exact := h.pattern.ExactHost()
	return config.NewRule{
		Pattern:  h.pattern.Text,
		Clients:  []credential.Client{h.client},
		Vault:    o.Vault,
		Path:     rule.Literal(o.Prefix + "/" + place + "/" + leaf),
		Writable: exact && !h.client.Traits().ReportsOutcome, // its login command has to keep working
	}
}

func (h *host) path() string { return h.rule.Path.String() }

// readsOnly reports whether r reads the secret of want, and no other.
func readsOnly(r *rule.Rule, want config.NewRule) bool {
	return len(r.Paths) == 1 && r.Paths[0].String() == want.Path.String() && r.Vault == want.Vault
}

// spareWiderRule holds back a login that one program uses while the others get
// theirs from a rule for many hosts. An exact rule would change theirs.
func (h *host) spareWiderRule(rules *rule.Set) {
	for _, item := range h.items {
		if r := matchOf(rules, item.Login).Rule; r != nil && item.besideCredd {
			item.Unfit = cmp.Or(item.Unfit,
				"a rule would replace the login that other programs get from the rule at "+r.Source)
		}
	}
}

// matchOf returns the rule that answers for a login. Its Rule is nil if none does.
func matchOf(rules *rule.Set, l *credfile.Login) rule.Match {
	target, ok := l.Target()
	if !ok {
		return rule.Match{}
	}
	match, _ := rules.Match(rule.Query{Client: l.Client, UID: uint32(os.Getuid()), Target: target})
	return match
}

// chooseSecret reports whether the host can move. That takes a secret which gives
// back each login that the rule would displace.
func (h *host) chooseSecret() bool {
	var wanted []*Item
	var logins []*credfile.Login
	for _, item := range h.items {
		if item.InUse() && item.Unfit == "" {
			wanted, logins = append(wanted, item), append(logins, item.Login)
		}
	}
	if len(wanted) == 0 {
		return false
	}
	h.secret = secretFor(logins)
	obstacle := h.obstacle()
	for _, item := range wanted {
		switch {
		case h.secret.gives(item.Login) && obstacle == nil:
			item.set(Imported, h.path())
			h.moving = append(h.moving, item)
		case h.secret.gives(item.Login):
			item.set(Skipped, "a rule for this host would hide the login at "+obstacle.Where())
		case !secretFor([]*credfile.Login{item.Login}).gives(item.Login):
			item.set(Skipped, "credd would not give it back unchanged: "+whyNotServable(item.Credential))
		default:
			item.set(Skipped, "it differs from "+logins[0].Where()+", and credd cannot tell which is asked for")
		}
	}
	return len(h.moving) > 0
}

// obstacle returns a login that works today, and would not with the host's secret.
func (h *host) obstacle() *credfile.Login {
	// The account that the client takes unless it is told another must stay the first.
	if i := slices.IndexFunc(h.others, (*Item).needsSecret); i >= 0 {
		first := h.others[i].Login
		if usual, _ := h.secret.answerTo(first, ""); !first.Is(usual) {
			return first
		}
	}
	for _, item := range slices.Concat(h.others, h.items) {
		if item.needsSecret() && !h.secret.gives(item.Login) {
			return item.Login
		}
	}
	return nil
}

// needsSecret reports whether the host's secret has to give this login, since the rule
// takes its place.
func (i *Item) needsSecret() bool { return i.InUse() && (i.displaced || i.foreign) }

func whyNotServable(c credential.Credential) string {
	switch {
	case c.Password.Len() == 0:
		return "it has no password"
	case !credential.FitsLine(c.Username + c.Password.Reveal()):
		return "it has a line break"
	case !utf8.ValidString(c.Username + c.Password.Reveal()):
		return "it is not UTF-8"
	}
	return "it has no username"
}

// isIn reports whether a secret that is in Vault already answers as the host's own
// would, also when a request names no user.
func (h *host) isIn(fields credential.Fields) bool {
	there := plainSecret(fields, h.client)
	return !slices.ContainsFunc(h.moving, func(item *Item) bool {
		got, _ := there.answerTo(item.Login, "")
		want, _ := h.secret.answerTo(item.Login, "")
		return !there.gives(item.Login) || got.Username != want.Username
	})
}

func newRules(hosts []*host) []config.NewRule {
	var rules []config.NewRule
	for _, h := range hosts {
		if !h.hasRule {
			rules = append(rules, h.rule)
		}
	}
	return rules
}
