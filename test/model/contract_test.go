//go:build e2e

package model_test

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"credd/test/lab"
	"credd/test/model"
)

const (
	lookUpSelf  = "auth/token/lookup-self"
	renewSelf   = "auth/token/renew-self"
	revokeSelf  = "auth/token/revoke-self"
	allMounts   = "sys/internal/ui/mounts"
	mountOf     = "sys/internal/ui/mounts/"
	lookUpLease = "sys/leases/lookup"
	renewLease  = "sys/leases/renew"
)

func TestTheModelAnswersAsVaultDoes(t *testing.T) {
	for name, contract := range map[string]func(pair){
		"tokens":                tokens,
		"limited tokens":        limitedTokens,
		"tokens with num_uses":  tokensWithUses,
		"tokens bound to CIDRs": boundTokens,
		"policies":              policies,
		"jwt logins":            jwtLogins,
		"approle logins":        appRoleLogins,
		"KV version 1":          kvVersion1,
		"KV version 2":          kvVersion2,
		"mounts that change":    changingMounts,
		"leases":                leases,
		"dead tokens' leases":   leasesOfDeadTokens,
	} {
		t.Run(name, func(t *testing.T) { contract(newPair(t)) })
	}
}

func tokens(p pair) {
	token := p.token(model.Grant{TTL: time.Hour, MaxTTL: 2 * time.Hour})
	p.read(200, token, lookUpSelf)
	for _, increment := range []any{600, "1200", "30m", 0, "10h"} {
		p.write(200, token, renewSelf, lab.Data{"increment": increment})
		p.read(200, token, lookUpSelf)
	}
	p.write(204, token, revokeSelf, nil)
	p.read(403, token, allMounts)
	p.read(403, same("junk"), allMounts)
	for _, dead := range []both{token, same("junk"), same("")} {
		p.read(403, dead, lookUpSelf)
		p.write(403, dead, renewSelf, nil)
		p.read(403, dead, "secret/data/a")
		p.read(403, dead, mountOf+"secret/a")
	}
}

func limitedTokens(p pair) {
	path := p.engine(time.Hour)
	policy := p.policy(model.Policy{path: "read"})
	batch := p.token(model.Grant{Policies: policy, TTL: 20 * time.Minute, Batch: true})
	p.read(200, batch, lookUpSelf)
	p.write(400, batch, renewSelf, nil)
	p.write(400, batch, revokeSelf, nil)
	lease := p.read(200, batch, path).lease
	p.write(200, batch, renewLease, lab.Data{"lease_id": lease, "increment": 3000})

	bare := p.token(model.Grant{Policies: policy, TTL: time.Hour, NoDefaultPolicy: true})
	p.read(200, bare, mountOf+path)
	lease = p.read(200, bare, path).lease
	p.read(403, bare, lookUpSelf)
	p.read(200, bare, allMounts)
	p.read(200, p.token(model.Grant{Policies: p.policy(model.Policy{"none": "read"}), NoDefaultPolicy: true}), allMounts)
	for _, denied := range []string{renewSelf, revokeSelf, renewLease, lookUpLease, "sys/capabilities-self"} {
		p.write(403, bare, denied, lab.Data{"lease_id": lease})
	}
}

func tokensWithUses(p pair) {
	path := p.engine(time.Hour)
	policy := p.policy(model.Policy{path: "read"})
	token := p.token(model.Grant{Policies: policy, TTL: time.Hour, Uses: 7})
	p.read(200, token, lookUpSelf)
	p.read(200, token, mountOf+path)
	p.read(200, token, allMounts)
	p.read(403, token, "secret/data/denied")
	p.write(200, token, renewSelf, nil)
	p.read(200, token, path)
	p.read(200, token, lookUpSelf)
	p.read(200, token, lookUpSelf)
	p.read(400, token, path)
	p.read(403, token, lookUpSelf)

	p.read(200, p.token(model.Grant{TTL: time.Hour, Uses: 1}), lookUpSelf)
}

func boundTokens(p pair) {
	const elsewhere = "192.0.2.0/24"
	bound := lab.Grant{TTL: time.Hour, Extra: lab.Data{"token_bound_cidrs": elsewhere}}
	modelled := model.Grant{TTL: time.Hour, TokenCIDR: elsewhere}

	role := p.actual.AppRole(p, bound)
	p.model.SetAppRole(role.RoleID, model.AppRole{Grant: modelled})
	token := p.call(200, same(""), http.MethodPut, both{role.Path(), "auth/approle/login"}, lab.Data{
		"role_id": role.RoleID, "secret_id": both{role.SecretID(p), p.model.NewSecretID(role.RoleID)},
	}).token
	for _, path := range []string{lookUpSelf, allMounts, mountOf + "secret/a", "secret/data/a"} {
		p.read(403, token, path)
	}
	p.write(403, token, renewSelf, nil)
	p.write(403, token, revokeSelf, nil)

	jwt := p.actual.JWTAuth(p, bound)
	p.model.SetJWTRole(jwt.Role, modelled)
	p.call(403, same(""), http.MethodPut, both{jwt.Path(), "auth/jwt/login"}, lab.Data{
		"role": jwt.Role, "jwt": both{jwt.Sign(p, time.Hour), p.model.NewJWT(jwt.Role, time.Hour)},
	})
}

func policies(p pair) {
	kv := p.kv(1)
	token := p.tokenFor(model.Policy{
		kv + "/*": "read", kv + "/no/*": "deny", kv + "/no/but": "read",
		kv + "/+/write": "create update", kv + "/team/a*": "update", "unmounted/*": "read",
	})
	for _, key := range []string{"a", "no/a", "no/but", "no/write", "x/write", "x/y/write", "team/ab", "team/b"} {
		p.write(200, token, "sys/capabilities-self", lab.Data{"path": kv + "/" + key})
	}
	p.write(200, token, "sys/capabilities-self", lab.Data{"paths": []string{kv + "/a", "other/a"}})
	p.read(403, token, kv+"/no/a")
	p.read(404, token, "unmounted/a")
	p.read(403, token, mountOf+"unmounted/a")
	p.read(200, token, mountOf+kv+"/no/a")
	p.read(403, p.tokenFor(model.Policy{"other/*": "read"}), mountOf+kv)
}

func jwtLogins(p pair) {
	actual := p.actual.JWTAuth(p, lab.Grant{TTL: time.Hour, MaxTTL: 2 * time.Hour, Extra: lab.Data{"token_num_uses": 9}})
	p.model.SetJWTRole(actual.Role, model.Grant{TTL: time.Hour, MaxTTL: 2 * time.Hour, Uses: 9})
	logIn := func(status int, role string, jwt both) both {
		p.Helper()
		path := both{actual.Path(), "auth/jwt/login"}
		return p.call(status, same("dead"), http.MethodPut, path, lab.Data{"role": role, "jwt": jwt}).token
	}
	jwt := func(life time.Duration) both { return both{actual.Sign(p, life), p.model.NewJWT(actual.Role, life)} }

	token := logIn(200, actual.Role, jwt(time.Hour))
	p.write(200, token, renewSelf, lab.Data{"increment": "90m"})
	p.write(200, token, renewSelf, lab.Data{"increment": "10h"})
	p.read(200, token, lookUpSelf)
	logIn(400, actual.Role, jwt(-time.Hour))
	logIn(400, actual.Role, same("junk"))
	logIn(400, "other", jwt(time.Hour))
}

func appRoleLogins(p pair) {
	actual := p.actual.AppRole(p, lab.Grant{TTL: time.Hour})
	setRole := func(uses int, cidr string) {
		p.actual.Write(p, "auth/"+actual.Mount+"/role/"+actual.Role,
			lab.Data{"secret_id_num_uses": uses, "secret_id_bound_cidrs": cidr})
		p.model.SetAppRole(actual.RoleID,
			model.AppRole{Grant: model.Grant{TTL: time.Hour}, SecretIDUses: uses, BoundCIDR: cidr})
	}
	logIn := func(status int, secretID both) {
		p.Helper()
		path := both{actual.Path(), "auth/approle/login"}
		p.call(status, same(""), http.MethodPut, path, lab.Data{"role_id": actual.RoleID, "secret_id": secretID})
	}
	secretID := func() both { return both{actual.SecretID(p), p.model.NewSecretID(actual.RoleID)} }

	setRole(0, "192.0.2.0/24")
	lasting := secretID()
	for range 6 {
		logIn(400, lasting) // which locks nothing
	}
	setRole(0, "127.0.0.0/8")
	logIn(200, lasting)

	setRole(1, "192.0.2.0/24")
	wasted := secretID()
	logIn(400, wasted)
	setRole(1, "127.0.0.0/8")
	logIn(400, wasted)

	once := secretID()
	logIn(200, once)
	for range 5 {
		logIn(400, once)
	}
	logIn(403, secretID())
}

func kvVersion1(p pair) {
	kv := p.kv(1)
	token := p.tokenFor(model.Policy{kv + "/*": "read update", kv + "/new": "read create"})
	p.put(kv+"/a", "one")
	p.read(200, token, mountOf+kv+"/a")
	p.read(200, token, kv+"/a")
	p.read(404, token, kv+"/data/a")
	p.write(204, token, kv+"/a", lab.Data{"other": "two"})
	p.read(200, token, kv+"/a")
	p.write(400, token, kv+"/a", nil)
	p.write(403, token, kv+"/b", lab.Data{"password": "one"})
	p.write(204, token, kv+"/new", lab.Data{"password": "one"})
	p.write(403, token, kv+"/new", lab.Data{"password": "two"})
	p.actual.Remove(p, kv+"/a")
	p.model.Delete(kv + "/a")
	p.read(404, token, kv+"/a")
}

func kvVersion2(p pair) {
	kv := p.kv(2)
	token, path := p.tokenFor(model.Policy{kv + "/*": "create read update"}), kv+"/data/a"
	write := func(status, cas int) {
		p.Helper()
		p.write(status, token, path, lab.Data{"data": lab.Data{"password": "one"}, "options": lab.Data{"cas": cas}})
	}
	p.read(200, token, mountOf+kv+"/a")
	p.read(404, token, path)
	write(400, 1)
	write(200, 0)
	write(400, 0)
	write(200, 1)
	p.read(200, token, path)
	p.read(404, token, kv+"/a")
	p.write(404, token, kv+"/a", lab.Data{"password": "one"})
	p.write(400, token, path, lab.Data{"password": "one"})
	p.actual.Remove(p, kv+"/a")
	p.model.Delete(kv + "/a")
	p.read(404, token, path)
	write(400, 0)
	write(200, 2)
}

func changingMounts(p pair) {
	kv, path := p.kv(1), p.engine(time.Hour)
	engine, _, _ := strings.Cut(path, "/")
	token := p.tokenFor(model.Policy{kv + "/*": "read", path: "create read update"})
	p.put(kv+"/a", "one")
	p.actual.Write(p, "sys/mounts/"+kv+"/tune", lab.Data{"options": lab.Data{"version": "2"}})
	p.model.UpgradeKV(kv)
	p.await(200, token, http.MethodGet, kv+"/data/a", nil)
	p.read(200, token, kv+"/data/a")
	p.read(404, token, kv+"/a")
	p.read(200, token, mountOf+kv+"/a")

	lease := p.write(200, token, path, lab.Data{"scope": "read"}).lease
	p.actual.Delete(p, "sys/mounts/"+engine)
	p.actual.MountKVAt(p, engine, 1)
	p.model.MountKV(engine, 1)
	p.write(400, token, lookUpLease, lab.Data{"lease_id": lease})
	p.write(204, token, path, lab.Data{"scope": "read"})
	p.read(200, token, path)
}

func leases(p pair) {
	path := p.engine(2 * time.Hour)
	token := p.tokenFor(model.Policy{path: "read", "sys/leases/revoke/" + path + "/*": "update"})
	other := p.token(model.Grant{TTL: time.Hour})
	lease := p.read(200, token, path).lease
	for _, increment := range []any{600, "1200", 0, "10h"} {
		p.write(200, other, renewLease, lab.Data{"lease_id": lease, "increment": increment})
		p.write(200, token, lookUpLease, lab.Data{"lease_id": lease})
	}
	p.write(403, token, "sys/leases/revoke", lab.Data{"lease_id": lease})
	p.call(403, other, http.MethodPut, lease.after("sys/leases/revoke/"), nil)
	for range 2 {
		p.call(204, token, http.MethodPut, lease.after("sys/leases/revoke/"), nil)
	}
	p.write(400, token, lookUpLease, lab.Data{"lease_id": lease})
	p.write(400, token, renewLease, lab.Data{"lease_id": lease})
}

func leasesOfDeadTokens(p pair) {
	path, watcher := p.engine(time.Hour), p.token(model.Grant{TTL: time.Hour})
	for _, end := range []func(both){
		func(token both) { p.write(204, token, revokeSelf, nil) },
		func(token both) {
			p.write(200, token, renewSelf, lab.Data{"increment": 1})
			lab.Eventually(p, "the model's token to lapse", func() bool { return len(p.model.LiveTokens()) == 1 })
		},
	} {
		token := p.tokenFor(model.Policy{path: "read"})
		lease := p.read(200, token, path).lease
		end(token)
		p.await(400, watcher, http.MethodPut, lookUpLease, lab.Data{"lease_id": lease.actual})
		p.write(400, watcher, lookUpLease, lab.Data{"lease_id": lease})
		p.read(403, token, path)
	}
}

// await waits for what the real Vault does in the background.
func (p pair) await(status int, token both, method, path string, body lab.Data) {
	p.Helper()
	lab.Eventually(p, "Vault to catch up at "+path, func() bool {
		return p.actual.Call(p, token.actual, method, path, body).Status == status
	})
}
