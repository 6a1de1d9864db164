package broker

import (
	"time"

	"credd/internal/broker/remember"
	"credd/internal/credential"
	"credd/internal/credfile/dockerconfig"
	"credd/internal/wire"
)

// forever is how long a login is kept that ends only with the daemon.
const forever = 100 * 365 * 24 * time.Hour

// KeepLogins has a `docker login` or `tofu login` stay in memory where it would
// be declined. It is for a sidecar, whose callers share their files. git's logins
// are not kept, since they would pass between the tenants of one pod.
func (b *Broker) KeepLogins() { b.keepsLogins.Store(true) }

// KeepOffDisk does the same for a login whose password is one of these. They are those
// that `credd run` has put in its command's variables.
func (b *Broker) KeepOffDisk(given credential.Secrets) { b.given.Store(&given) }

// Remember keeps the offered login for its caller until the daemon ends, whatever the config says.
func (b *Broker) Remember(ask Ask) error {
	return b.remember(b.current.Load().match(ask), forever)
}

func (b *Broker) remember(m match, keep time.Duration) error {
	query, ok := m.asLogin()
	if !ok {
		return m.err
	}
	login := remember.Login{Address: query.Address, Credential: m.ask.Offered}
	return b.remembered.Put(b.options.Now(), m.owner(), query, login, keep)
}

// recall answers a request that has no rule. That is an error only for a block
// that was asked for by name.
func (b *Broker) recall(m match) (Answer, error) {
	answer := Answer{Trace: m.Trace}
	if blockTypes[m.Client] != "" {
		return answer, m.err
	}
	if query, ok := m.asLogin(); ok {
		answer.Credential, answer.Found = b.remembered.Get(b.options.Now(), m.owner(), query)
	}
	if answer.Found {
		answer.Origin = Remembered
	}
	return answer, nil
}

// orRemembered answers for a rule that has no credential for the host. Under a
// rule, only `docker login` and `tofu login` are remembered.
func (b *Broker) orRemembered(m match, missed Answer) Answer {
	if m.Client.Traits().ReportsOutcome {
		return missed
	}
	if recalled, _ := b.recall(m); recalled.Found {
		return recalled
	}
	return missed
}

func (b *Broker) forget(m match) {
	if query, ok := m.asLogin(); ok {
		b.remembered.Erase(b.options.Now(), m.owner(), query)
	}
}

func (m match) owner() remember.Owner { return remember.Owner{UID: m.ask.UID, Client: m.Client} }

// asLogin returns the request as a query for remembered logins. A client that
// names users has them compared as it spelled them. The others have one login
// for each host.
func (m match) asLogin() (remember.Login, bool) {
	if m.Client.Traits().SendsUsername {
		return remember.Login{Address: m.ask.Address, Credential: m.ask.Offered}, true
	}
	return remember.Login{Address: credential.Address{Scheme: "https", Host: m.Host}}, m.err == nil
}

// forgetRemembered drops the remembered logins for a target's host, or all of them.
func (b *Broker) forgetRemembered(only *credential.Target) {
	b.remembered.Forget(func(client credential.Client, a credential.Address) bool {
		t, err := credential.NewTarget(client, a.Scheme, a.Host, a.Path)
		return only == nil || err == nil && t.Host() == only.Host()
	})
}

// List names the exact hosts of the caller's docker rules, and its remembered
// docker logins. It never calls Vault.
func (b *Broker) List(uid uint32) []wire.Listed {
	var list []wire.Listed
	add := func(host, username string) {
		server := dockerconfig.Server(credential.Target{Name: host})
		list = append(list, wire.Listed{Server: server, Username: username})
	}
	for _, l := range b.remembered.List(b.options.Now(), remember.Owner{UID: uid, Client: credential.Docker}) {
		add(l.Address.Host, l.Credential.Username)
	}
	for _, r := range b.Config().Rules.All() {
		if host, exact := r.Pattern.ExactHost(); exact && r.Serves(credential.Docker, uid) {
			add(host, r.Shape.Username)
		}
	}
	return list
}
