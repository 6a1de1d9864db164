package broker

import (
	"cmp"
	"slices"
	"strings"

	"credd/internal/cache"
	"credd/internal/credential"
	"credd/internal/rule"
)

// Flush forgets what is cached and remembered at and below an address, for every
// client and caller. The zero Address stands for everything.
func (b *Broker) Flush(address credential.Address) error {
	now := b.current.Load()
	if address == (credential.Address{}) {
		for _, s := range now.sessions {
			s.cache.Flush()
		}
		b.forgetRemembered(nil)
		return nil
	}
	target, err := credential.NewTarget(credential.Git, address.Scheme, address.Host, address.Path)
	if err != nil {
		return err
	}
	// What its rules read, even if that was last read for another host.
	for _, r := range now.config.Rules.All() {
		t := towards(r.Pattern, target)
		if r.Pattern.Matches(credential.Git, t) {
			match{Trace: Trace{Rule: r}, vars: r.Pattern.Vars(t), session: now.sessions[r.Vault]}.drop()
		}
	}
	below := usedPath(target.Path)
	for _, s := range now.sessions {
		s.cache.DropUsed(func(u cache.Use) bool {
			return u.Host == target.Host() && strings.HasPrefix(u.Path, below)
		})
	}
	b.forgetRemembered(&target)
	return nil
}

// towards returns t with the pattern's scheme, and with its path made as long as
// the pattern's. So it matches if the pattern is for anything at or below t.
func towards(p rule.Pattern, t credential.Target) credential.Target {
	t.HTTP, t.Path = p.HTTP, slices.Clone(t.Path)
	for i := len(t.Path); i < len(p.Segments); i++ {
		t.Path = append(t.Path, cmp.Or(p.Segments[i].Literal, "any"))
	}
	return t
}

func (m match) drop() {
	for _, c := range m.calls() {
		m.session.cache.Drop(c.key)
	}
}
