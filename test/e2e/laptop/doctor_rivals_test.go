//go:build e2e

package laptop

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"credd/internal/doctor"
	"credd/test/lab"
)

// findings returns the lines of doctor that are not ok.
func findings(t *testing.T, u lab.User) []doctor.Check {
	t.Helper()
	got := u.Run(t, "credd", "doctor", "--json")
	if lab.Redact(got.Stdout) != got.Stdout {
		t.Fatal("doctor printed a secret")
	}
	var found []doctor.Check
	for _, c := range lab.Decode[doctor.Report](t, got.Stdout).Checks {
		if c.Status != doctor.Pass {
			found = append(found, c)
		}
	}
	return found
}

// finding returns the first line that has this status and these words.
func finding(t *testing.T, u lab.User, status doctor.Status, words string) doctor.Check {
	t.Helper()
	found := findings(t, u)
	for _, c := range found {
		if c.Status == status && strings.Contains(c.Detail, words) {
			return c
		}
	}
	t.Fatalf("no %s line has %q: %+v", status, words, found)
	return doctor.Check{}
}

func mustFindNothing(t *testing.T, u lab.User) {
	t.Helper()
	if found := findings(t, u); len(found) > 0 {
		t.Fatalf("doctor found %+v", found)
	}
}

func TestDoctorKeepsEachLoginThatCreddCannotServe(t *testing.T) {
	t.Parallel()
	const host = "only.example.test"
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", "*="+l.KV+"/${host}")
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, host, lab.BasicAuth("me", lab.Canary()))
	lab.Files{
		".terraformrc":                      fmt.Sprintf("credentials %q {\n  token = %q\n}\n", host, lab.Canary()),
		".netrc":                            "machine " + host + " login me password " + lab.Canary(),
		".config/containers/auth.json":      login,
		".config/helm/registry/config.json": login,
	}.Write(t, l.Home)
	l.MustRun(t, "git", "config", "--global", "url.https://me:old@"+host+"/.insteadOf", "https://"+host+"/")
	l.MustRun(t, "git", "config", "--global", "http.https://"+host+".extraHeader", "Authorization: Bearer old")
	u := l.Env("TF_TOKEN_only_example_test="+lab.Canary(), "DOCKER_AUTH_CONFIG="+login)
	rivals := []string{".terraformrc", ".netrc", "containers/auth.json", "helm/registry", "insteadOf", "extraHeader", "TF_TOKEN", "DOCKER_AUTH_CONFIG"}

	before, status := snapshot(t, l.Home), func() string { return l.MustRun(t, "credd", "log").Stdout }
	mustName := func(want doctor.Status) {
		t.Helper()
		var details []string
		for _, c := range findings(t, u) {
			if c.Name == "tofu oci" {
				continue // it only ever warns
			}
			keeps := c.Fix == doctor.RunImport || strings.HasPrefix(c.Fix, "put that login in Vault")
			if strings.Contains(c.Detail, host) && (c.Status != want || keeps != (want == doctor.Warn)) {
				t.Errorf("want %s: %+v", want, c)
			}
			details = append(details, c.Detail)
		}
		lab.MustContain(t, strings.Join(details, "\n"), rivals...)
	}
	mustName(doctor.Warn)
	mustBeUnchanged(t, before, l.Home, "doctor")
	if strings.Contains(status()+l.MustRun(t, "credd", "status").Stdout, host) {
		t.Error("doctor's own questions show in the daemon's log or status")
	}

	l.Vault.Put(t, l.KV+"/"+host, lab.Data{"username": "ci", "password": lab.Canary()})
	l.MustRun(t, "credd", "flush")
	mustName(doctor.Fail)
}

func TestDoctorGivesNoCommandThatTakesOtherLoginsWithIt(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	both := fmt.Sprintf(`{"auths": {%q: {"auth": %q}, "other.example.test": {"auth": %[2]q}}}`, l.forge.Host, lab.BasicAuth("me", lab.Canary()))
	l.WriteFile(t, ".tofurc", `credentials_helper "keychain" {}`)
	u := l.Env("DOCKER_AUTH_CONFIG="+both, "REGISTRY_AUTH_FILE="+l.WriteFile(t, "auth.json", both))
	lab.MustContain(t, finding(t, u, doctor.Fail, "DOCKER_AUTH_CONFIG").Fix, "keep the rest")
	lab.MustContain(t, finding(t, u, doctor.Fail, "REGISTRY_AUTH_FILE").Fix, "credHelpers")
	lab.MustContain(t, finding(t, u, doctor.Fail, `"keychain"`).Fix, "tokens in Vault")

	inJSON := l.WriteFile(t, "ci.tfrc.json", `{"credentials": {"other.example.test": {"token": "kept"}}}`)
	lab.MustContain(t, finding(t, l.Env("TF_CLI_CONFIG_FILE="+inJSON), doctor.Fail, "ci.tfrc.json").Fix, "add to "+inJSON)
}

func TestDoctorGivesNoGitCommandThatTakesOtherLoginsWithIt(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	header := "GIT_CONFIG_PARAMETERS='http." + l.forge.URL + ".extraheader'='Authorization: Bearer old'"
	other := header + " 'http.https://other.example.test.extraheader'='Authorization: Bearer kept'"
	lab.MustContain(t, finding(t, l.Env(other), doctor.Fail, "extraHeader").Fix, "keep the rest")

	l.WriteFile(t, ".config/git/config",
		fmt.Sprintf("[http %q]\nextraHeader = Authorization: Bearer old\nextraHeader = X-Gateway: kept\n", l.forge.URL))
	lab.MustContain(t, finding(t, l.User, doctor.Fail, "extraHeader").Fix, "keep the rest")

	l.WriteFile(t, ".git-credentials", "https://me:"+lab.Canary()+"@other.example.test\n")
	l.MustRun(t, "git", "init")
	for _, helper := range []string{"store", "keychain"} {
		l.MustRun(t, "git", "config", "credential.helper", helper)
		lab.MustContain(t, finding(t, l.User, doctor.Warn, helper).Fix, "in Vault first")
		lab.MustContain(t, finding(t, l.Git(t, "2.39"), doctor.Fail, helper).Fix, "in Vault first")
	}
}

func TestDoctorAdvisesNoForceThatHidesALogin(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.WriteFile(t, ".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}, "only.example.test": {"auth": %[2]q}}}`,
		l.forge.Host, lab.BasicAuth("me", lab.Canary())))
	l.MustRun(t, "credd", "setup", "--rule", l.rule, "--rule", "only.example.test="+l.KV+"/nothing")
	lab.MustContain(t, finding(t, l.User, doctor.Fail, "out of use").Fix, doctor.RunImport)
}

func TestDoctorKeepsALoginWhereCreddMayNotMint(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	minter := l.Vault.Minter(t, time.Minute, time.Hour)
	// The token sees the mount, and so knows that the path would mint.
	l.WriteFile(t, ".vault-token", l.Vault.Reader(t, minter.Mount+"/elsewhere"))
	l.MustRun(t, "credd", "setup", "--rule", "app.example.test="+minter.Path)
	finding(t, l.Env("TF_TOKEN_app_example_test="+lab.Canary()), doctor.Warn, "keep it")
}

func TestDoctorTakesNoRememberedLoginForOneInVault(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.WriteConfig(t, l.Proxy.HCL(), `cache { remember = "1h" }`)
	l.MustRun(t, "git", "config", "--global", "credential.helper", "store")
	l.MustRun(t, "credd", "setup")
	l.Serve(t)
	l.Stdin("url=https://me:"+lab.Canary()+"@only.example.test\n").MustRun(t, "git", "credential", "approve")
	l.MustRun(t, "credd", "get", "--client", "git", "https://only.example.test")
	lab.MustContain(t, finding(t, l.User, doctor.Warn, `"store"`).Fix, "credd import")
	if found := findings(t, l.User); len(found) > 1 {
		t.Errorf("want nothing said of the only lasting copy: %+v", found)
	}
}

func TestDoctorNamesWhatSendsGitPastCredd(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	withLogin := "https://oauth2:" + lab.Canary() + "@" + l.forge.Host + "/"
	for _, c := range []struct {
		config, words string
		status        doctor.Status
	}{
		{fmt.Sprintf("[url %q]\ninsteadOf = %s/", withLogin, l.forge.URL), "the login of an insteadOf", doctor.Fail},
		{fmt.Sprintf("[url %q]\ninsteadOf = git@127.0.0.1:", withLogin), "the login of an insteadOf", doctor.Fail},
		{fmt.Sprintf("[url %q]\npushInsteadOf = %s/", withLogin, l.forge.URL), "the login of an insteadOf", doctor.Fail},
		{fmt.Sprintf("[url \"git@127.0.0.1:\"]\ninsteadOf = %s/", l.forge.URL), "over ssh", doctor.Warn},
		{fmt.Sprintf("[url \"ssh://127.0.0.1/team/\"]\ninsteadOf = %s/team/", l.forge.URL), "/team/ over ssh", doctor.Warn},
		{fmt.Sprintf("[url \"https://mirror.example.test/\"]\ninsteadOf = %s/", l.forge.URL), "mirror.example.test", doctor.Warn},
		{fmt.Sprintf("[remote \"origin\"]\nurl = %steam/app.git", withLogin), `remote "origin"`, doctor.Warn},
	} {
		l.WriteFile(t, ".config/git/config", c.config+"\n")
		finding(t, l.User, c.status, c.words)
	}
	l.WriteFile(t, ".config/git/config", fmt.Sprintf("[url \"%s/\"]\ninsteadOf = git@127.0.0.1:\n", l.forge.URL))
	mustFindNothing(t, l.User)
}

// podman keeps its logins under /run where there is no XDG_RUNTIME_DIR, so this
// test has a /run of its own.
func TestDoctorFindsPodmansFileUnderRun(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.MustRun(t, "credd", "doctor")
	login := fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, l.forge.Host, lab.BasicAuth("me", lab.Canary()))
	got := l.Unset("XDG_RUNTIME_DIR").Env("CREDD_SOCKET="+l.Socket(), "LOGIN="+login).
		MustFail(t, "unshare", "--map-root-user", "--mount", "sh", "-ec",
			`mount -t tmpfs none /run; mkdir -p /run/containers/0; echo "$LOGIN" >/run/containers/0/auth.json; credd doctor`)
	lab.MustContain(t, got.Stdout, "/run/containers/0/auth.json:1 in place of")
}

func TestDoctorFindsCopiesOfARulesPassword(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.Allow(t)
	l.WriteFile(t, ".docker/config.json", fmt.Sprintf(`{"auths": {%q: {"auth": %q}}}`, l.forge.Host, lab.BasicAuth("ci", l.forge.Password())))
	l.WriteFile(t, ".git-credentials", fmt.Sprintf("https://ci:%s@%s\n", l.forge.Password(), l.forge.Host))
	l.MustRun(t, "credd", "setup", "--force", "--rule", l.rule)
	for _, place := range []string{".git-credentials:1", "config.json:"} {
		copied := finding(t, l.User, doctor.Warn, place)
		lab.MustContain(t, copied.Fix, "credd import")
		l.MustRun(t, "sh", "-ec", copied.Fix)
	}
	mustFindNothing(t, l.User)
	l.MustNotLeak(t, l.forge.Password())
}

func TestDoctorsFixTakesWildcardRulesToSkopeo(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	image := "docker://" + l.forge.AddImage(t, "team/app")
	l.WriteConfig(t, l.Proxy.HCL(), lab.Rule("*", l.KV+"/${host}", `clients = ["docker"]`))
	l.Vault.Put(t, l.KV+"/"+l.forge.Host, lab.Data{"username": "ci", "password": l.forge.Password()})
	l.MustRun(t, "credd", "setup")
	l.MustRun(t, "rm", ".config/containers/registries.conf.d/zz-credd.conf")
	l.MustFail(t, "skopeo", "inspect", "--raw", image)

	warning := finding(t, l.User, doctor.Warn, "wildcard")
	lab.MustContain(t, warning.Detail, "skopeo", "podman")
	l.MustRun(t, "sh", "-ec", warning.Fix)
	l.MustRun(t, "skopeo", "inspect", "--raw", image)
	mustFindNothing(t, l.User)
	finding(t, l.Env("DOCKER_BUILDKIT=0"), doctor.Warn, "legacy builder")
}

// A git that takes a header gives the other helper no password, and so still gets its login.
func TestDoctorFailsAnotherHelperOnlyWhereGitGetsNoLogin(t *testing.T) {
	t.Parallel()
	l := newLaptop(t)
	l.MustRun(t, "credd", "setup", "--rule", l.rule)
	l.WriteFile(t, ".gitconfig", lab.ReadFile(t, l.Path(".gitconfig"))+"[credential]\n\thelper = store\n")
	repository := l.forge.AddRepo(t, "team/app", nil)
	for _, version := range lab.GitVersions {
		u := l.Git(t, version)
		fetch, report := u.Run(t, "git", "ls-remote", repository), u.Run(t, "credd", "doctor")
		lab.MustContain(t, report.Stdout, `the helper "store"`)
		if (fetch.Code == 0) != (report.Code == 0) || (fetch.Code == 0) == (version == "2.39") {
			t.Errorf("with git %s: %v\n%v", version, fetch, report)
		}
	}
}
