package git

import (
	"slices"
	"strings"
	"testing"

	"credd/internal/gitconfig"
	"credd/internal/wire"
)

func in(scope gitconfig.Scope, file string, config gitconfig.Config) gitconfig.Config {
	for i := range config {
		config[i].Scope, config[i].File = scope, file
	}
	return config
}

func TestARefusalNamesTheHelperAndTheFix(t *testing.T) {
	anyHost, flag := fresh, fresh
	anyHost.ForAnyHost = true
	flag.ForAnyHost, flag.FlagPath = true, "secret/it's"
	local := in(gitconfig.Local, "/app/.git/config", listing("store --file c4n4ry", "!f() { echo c4n4ry; }; f"))
	underRun := slices.Concat(listing("store"), in(gitconfig.Command, "/run/gitconfig", listing("vault")))
	const unset = `git config --file '/app/.git/config' --unset-all 'credential.helper' `
	for name, tt := range map[string]struct {
		config gitconfig.Config
		resp   wire.Response
		want   string
	}{
		"a host's rule":            {withStore, fresh, "\"store\" in /home/.gitconfig\nhint: credd setup\n"},
		"a rule for *":             {withStore, flag, `hint: credd setup --rule 'h.test=secret/it'\''s'` + "\n"},
		"one that no flag can say": {withStore, anyHost, "a rule of its own in credd's config, and then: credd setup\n"},
		"under run":                {underRun, flag, "to the command that starts credd\n"},
		"in a repository":          {slices.Concat(alone, local), fresh, "hint: " + unset + "'^store' && " + unset + "'^!f'\n"},
		"by -c":                    {slices.Concat(alone, in(gitconfig.Command, "", listing("cache"))), flag, "out of -c"},
		"beside a wrapper":         {listing("wrap", "store"), fresh, `"wrap" in /home/.gitconfig and the helper "store"`},
	} {
		r := world{caller: lfs, config: tt.config}.run("get", oldGit, tt.resp, nil)
		if r.code != 1 || r.stdout != "" || !strings.Contains(r.stderr, tt.want) || strings.Contains(r.stderr, "c4n4ry") {
			t.Errorf("%s: exit %d, keys %q, stderr %q", name, r.code, keys(r.stdout), r.stderr)
		}
	}
}

func TestOnlyAGitThatDropsAnApprovedHeaderGetsThePassword(t *testing.T) {
	const again = newGit + offersBasic + "username=credd-header:\nephemeral=1\n"
	refused, _ := splitState(world{caller: transport, config: withStore}.run("get", newGit+offersBasic, fresh, nil).stdout)
	for name, tt := range map[string]struct {
		from           caller
		version, stdin string
		want           bool
	}{
		"approved":                 {transport, "2.53.0", again, true},
		"never approved":           {transport, "2.53.0", again + refused, false},
		"another helper's header":  {transport, "2.53.0", newGit + offersBasic + "username=u\nephemeral=1\n", false},
		"a git that keeps it":      {transport, "2.54.0", again, false},
		"a caller that is not git": {lfs, "2.53.0", again, false},
	} {
		got := keys(world{tt.from, withStore, tt.version}.run("get", tt.stdin, fresh, nil).stdout)
		if slices.Contains(got, "password") != tt.want || tt.want && !slices.Contains(got, "continue") {
			t.Errorf("%s: keys %q", name, got)
		}
	}
}
