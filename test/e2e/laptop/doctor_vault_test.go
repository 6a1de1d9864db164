//go:build e2e

package laptop

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"credd/internal/doctor"
	"credd/test/lab"
)

func (l laptop) setupWith(t *testing.T, blocks ...string) {
	t.Helper()
	l.WriteConfig(t, append([]string{l.Proxy.HCL()}, blocks...)...)
	l.MustRun(t, "credd", "setup")
}

func TestDoctorFailsWhileAHostRefusesTheValue(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	repo, original := l.forge.AddRepo(t, "team/app", nil), l.forge.Password()
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	refuse := func() {
		l.forge.Rotate()
		l.MustFail(t, "git", "ls-remote", repo)
		for range 2 { // the first leaves the mark in place
			lab.MustContain(t, finding(t, l.User, doctor.Fail, "refused").Detail, l.forge.Host, l.KV+"/forge")
			lab.MustContain(t, l.MustRun(t, "credd", "status").Stdout, "refused")
		}
	}
	refuse()
	l.forge.SetPassword(original)
	l.MustRun(t, "git", "ls-remote", repo)
	mustFindNothing(t, l.User)

	refuse()
	l.Vault.Put(t, l.KV+"/forge", lab.Data{"username": "ci", "password": l.forge.Password()})
	lab.Eventually(t, "doctor to see the new value", func() bool { return l.Run(t, "credd", "doctor").Code == 0 })
}

func TestDoctorGivesTheDenialOfAPathBeforeAnEngine(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	minter, denied := l.Vault.Minter(t, time.Minute, time.Hour), l.Vault.MountKV(t, 2)
	l.WriteFile(t, ".vault-token", l.Vault.Reader(t, minter.Mount))
	l.setupWith(t, fmt.Sprintf("rule %q { path = [%q, %q] }", l.forge.Host, denied+"/forge", minter.Path))
	finding(t, l.User, doctor.Fail, denied)
}

func TestDoctorPassesOverARuleForOtherUIDs(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	others := lab.Rule("other.example.test", l.KV+"/forge", fmt.Sprintf("allow_uids = [%d]", os.Geteuid()+1))
	others += `socket { allow_uids = ["*"] }`
	l.setupWith(t, lab.Rule(l.forge.Host, l.KV+"/forge"), others)
	mustFindNothing(t, l.User)
	l.setupWith(t, others)
	l.MustRun(t, "credd", "doctor")
}

func TestDoctorWarnsOfATokenWithLimitedUses(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	grant := l.Grant(time.Hour, 0)
	grant.Extra = lab.Data{"num_uses": 100}
	l.WriteFile(t, ".vault-token", l.Vault.Token(t, grant))
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	finding(t, l.User, doctor.Warn, "num_uses")
}

func TestDoctorChecksEachVaultByItself(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	named := func(name, auth string) string {
		return strings.NewReplacer("vault {", fmt.Sprintf("vault %q {\n%s", name, auth)).Replace(l.Vault.HCL()) +
			lab.Rule(name+".example.test", l.KV+"/forge", fmt.Sprintf("vault = %q", name))
	}
	jwt, oidc := l.Vault.JWTAuth(t, l.Grant(time.Hour, 0)), l.Vault.OIDCAuth(t, l.Grant(time.Hour, 0))
	l.setupWith(t, lab.Rule(l.forge.Host, l.KV+"/forge"), named("given", ""),
		named("job", fmt.Sprintf("auth \"jwt\" {\nmount = %q\nrole = %q\njwt_file = %q\n}", jwt.Mount, jwt.Role, l.WriteFile(t, "jwt", jwt.Sign(t, time.Hour)))),
		named("person", fmt.Sprintf("auth \"oidc\" {\nmount = %q\nrole = %q\n}", oidc.Mount, oidc.Role)))

	lab.MustContain(t, finding(t, l.User, doctor.Fail, `vault "given"`).Fix, "credd login --vault given -")
	lab.MustContain(t, finding(t, l.User, doctor.Fail, `vault "person"`).Fix, "credd login --vault person")
	report := l.MustFail(t, "credd", "doctor").Stdout
	lab.MustContain(t, report, `vault "job": jwt at`, "job.example.test: ", l.forge.Host+": ", "2 failed")

	l.Stdin(l.Vault.Reader(t, l.KV)).MustRun(t, "credd", "login", "--vault", "given", "-")
	lab.MustContain(t, l.MustFail(t, "credd", "doctor").Stdout, "given.example.test: ", "1 failed")
}

func TestDoctorFollowsAnAWSProfile(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.setupWith(t, fmt.Sprintf("aws_profile \"deploy\" { path = %q }", l.KV+"/keys"))
	finding(t, l.User, doctor.Fail, "keys")
	l.Vault.Put(t, l.KV+"/keys", lab.Data{"access_key": "AKIAEXAMPLE", "secret_key": lab.Canary()})
	lab.Eventually(t, "doctor to find the keys", func() bool {
		report := l.Run(t, "credd", "doctor").Stdout
		return strings.Contains(report, "ok    profile    deploy: ") && !strings.Contains(report, "no rule exists")
	})
}
