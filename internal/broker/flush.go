package broker

import (
	"cmp"
	"slices"

	"credd/internal/credential"
	"credd/internal/rule"
	"credd/internal/wire"
)

// Flush forgets what is cached and remembered for the address, or everything.
// A bare host stands for all that is on it.
func (b *Broker) Flush(ask Ask) error {
	cached := b.state.Load().cache
	if ask.Address == (wire.Address{}) {
		cached.Flush()
		b.forgetLogins(nil)
		return nil
	}
	first := b.match(ask)
	if first.err != nil {
		return first.err
	}
	for _, ask.Address.Scheme = range []string{"http", "https"} {
		for _, m := range b.matchAll(ask) {
			b.drop(m)
		}
	}
	if ask.Address.Path == "" {
		under := b.reachUnder(ask)
		for _, entry := range cached.All() {
			if under.Has(entry.Key.Path) {
				cached.Drop(entry.Key)
			}
		}
	}
	b.forgetLogins(&first.query.Target)
	return nil
}

// matchAll returns the matches of every client and caller that has a rule for
// the address, since the owner flushes for everyone.
func (b *Broker) matchAll(ask Ask) (matches []match) {
	uids := []uint32{ask.UID}
	for _, r := range b.Config().Rules.All() {
		uids = append(uids, r.UIDs.List...)
	}
	slices.Sort(uids)
	for _, ask.UID = range slices.Compact(uids) {
		for _, ask.Client = range credential.Clients {
			if m := b.match(ask); m.Rule != nil {
				matches = append(matches, m)
			}
		}
	}
	return matches
}

// reachUnder returns the Vault paths of the rules for paths on the asked host.
func (b *Broker) reachUnder(ask Ask) (reach rule.Reach) {
	for _, r := range b.Config().Rules.All() {
		ask.Address.Path = ""
		for _, segment := range r.Pattern.Segments {
			ask.Address.Path += cmp.Or(segment.Literal, "-") + "/"
		}
		if ask.Address.Path != "" && slices.ContainsFunc(b.matchAll(ask), func(m match) bool { return m.Rule == r }) {
			reach.Add(r.Paths...)
		}
	}
	return reach
}

// forgetLogins drops the remembered logins for a target's host, or all of them.
func (b *Broker) forgetLogins(only *credential.Target) {
	b.logins.Forget(func(client credential.Client, a wire.Address) bool {
		t, err := credential.NewTarget(client, a.Scheme, a.Host, a.Path)
		return only == nil || err == nil && t.Host() == only.Host()
	})
}
