package broker_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"credd/internal/config/policy"
	"credd/internal/vault"
	"credd/test/model"
)

func defaultVault(v *model.Vault) string { return fmt.Sprintf("vault { address = %q }\n", address(v)) }

func namedVault(name string, v *model.Vault, inside string) string {
	return fmt.Sprintf("vault %q {\naddress = %q\n%s}\n", name, address(v), inside)
}

func TestAfterAReloadTheNewConfigAloneDecides(t *testing.T) {
	simulateEach(t, map[string]struct{ rules, password string }{
		"the rule has moved": {rule("r.test", "secret/new"), "new"},
		"the rule has gone":  {rule("other.test", "secret/new"), ""},
	}, func(r *rig, c struct{ rules, password string }) {
		b := r.addVault("b")
		b.Put("secret/r", model.Data{"password": "for another host"})
		b.Put("secret/new", model.Data{"password": "new"})
		r.Break("secret/", model.Fault{Delay: model.Forever})
		r.start(r.jwtLogin(grant(time.Hour, 0)), r.stored("r"))
		waiting := r.getLater("r.test")

		r.reload(defaultVault(b), r.jwtLoginAt(b, "ci", grant(time.Hour, 0)), c.rules)
		if a := <-waiting; a.password != c.password || a.err != nil || a.took() > 0 || b.Count("secret/data/r") > 0 {
			r.Errorf("after %v: %v; calls: %v", a.took(), a, b.Calls(""))
		}
	})
}

func TestAVaultThatHangsDelaysNoOther(t *testing.T) {
	simulate(t, func(r *rig) {
		hung := r.addVault("hung")
		hung.Break("", model.Fault{Delay: model.Forever})
		named := func(role string) string {
			return namedVault("hung", hung, r.jwtLoginAt(hung, role, grant(time.Hour, 0))) +
				rule("hung.test", "secret/r", `vault = "hung"`)
		}
		home, began := r.jwtLogin(grant(time.Hour, 0))+r.stored("r")+minted(), r.now()
		r.start(home, named("first"))
		r.getLater("hung.test")
		r.want("r.test", "r")
		r.reload(home, named("second"))
		r.mustGet("minted.test")
		if took := r.now().Sub(began); took > 0 {
			r.Errorf("it took %v", took)
		}
		if r.wantAccounted() > 0 {
			r.Error("the Vault that works was left with a lease")
		}
	})
}

func TestAnUnknownNamespaceIsNamed(t *testing.T) {
	simulateEach(t, map[string]func(*rig, model.Grant) string{
		"a given token": (*rig).givenToken, "a login": (*rig).jwtLogin,
	}, func(r *rig, auth func(*rig, model.Grant) string) {
		r.OpenBao = true
		r.start(`vault { namespace = "taem" }`, auth(r, grant(time.Hour, 0)),
			r.stored("r"), rule("*.hosts.test", "secret/${host}"), minted())
		for _, host := range []string{"r.test", "a.hosts.test", "minted.test"} {
			r.wantFailure(host, "namespace", "taem")
		}
	})
}

func TestANamespaceInThePathGivesOneLeaseThatIsRevoked(t *testing.T) {
	simulate(t, func(r *rig) {
		r.OpenBao = true
		r.AddNamespace("team")
		r.MountEngine("team/pki", model.Engine{TTL: time.Hour})
		r.SetPolicy("ci", model.Policy{"team/pki/*": "read"})
		config := r.givenToken(grant(0, 0)) + rule("r.test", "team/pki/issue/r", `params = { name = "r" }`)
		r.SetPolicy("ci", r.leastPolicy(config))

		r.start(config)
		first := r.mustGet("r.test").password
		every(time.Minute, 3*time.Hour, func() { r.want("r.test", first) })
		if !r.Live(first) || r.wantAccounted() > 0 {
			r.Errorf("want the lease alive until shutdown, and no longer: %v", r.Calls("")[:10])
		}
	})
}

// leastPolicy returns what `credd policy` would print for a config.
func (r *rig) leastPolicy(text string) model.Policy {
	c := r.parse(text)
	client := vault.New(c.Settings(c.Vault), r.options())
	defer client.Close(r.Context())
	least, err := policy.For(c, "", func(path string) (vault.Mount, bool) {
		mount, err := client.Mount(r.Context(), path)
		return mount, err == nil
	})
	r.must(err)
	parsed := model.Policy{}
	block := regexp.MustCompile(`path "(.*)" {\s*capabilities = \["(.*)"\]`)
	for _, match := range block.FindAllStringSubmatch(least.String(), -1) {
		parsed[match[1]] = strings.ReplaceAll(match[2], `", "`, " ")
	}
	return parsed
}

func TestAReloadDoesNotWaitForARenewalThatHangs(t *testing.T) {
	simulate(t, func(r *rig) {
		host := r.stored("h")
		r.start(host)
		r.must(r.hand("", r.NewToken(grant(time.Hour, 0))))
		r.Break(renewSelf, model.Fault{Delay: model.Forever})
		r.suspend(50 * time.Minute) // so that the token is due
		began := time.Now()
		r.reload(host)
		if took := time.Since(began); took != time.Second {
			r.Errorf("the reload took %v", took)
		}
	})
}
