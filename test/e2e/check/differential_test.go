//go:build e2e

package check

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync/atomic"
	"testing"

	"credd/test/lab"
)

var (
	seed  = flag.Uint64("check.seed", 1, "the seed of the differential test")
	homes = flag.Int("check.homes", 4, "how many homes the differential test draws")
)

// What can be in a home beside credd's wiring, as scripts. PASSWORD is the one
// that HOST takes, or now and then another.
var histories = []string{
	`rm .gitconfig`,
	`rm .docker/config.json`,
	`rm .terraform.d/plugins/*`,
	`rm .terraform.d/*.tfrc`,
	`printf 'credentials "%s" { token = "%s" }\n' "$HOST" "$PASSWORD" >.terraformrc`,
	`printf 'oci_credentials "%s/team" {\n username = "me"\n password = "%s"\n}\n' "$HOST" "$PASSWORD" >.terraform.d/oci.tfrc`,
	`mkdir -p .docker; printf '{"auths": {"%s": {"username": "me", "password": "%s"}}}' "$HOST" "$PASSWORD" >.docker/config.json`,
	`git config --global credential.helper '!f() { test $1 = get && echo username=me && echo password='$PASSWORD'; }; f'`,
	`git config --global "http.https://$HOST/.extraHeader" "Authorization: Basic $(printf me:%s "$PASSWORD" | base64 -w0)"`,
}

// The ways to write a module's source, right and wrong.
var moduleForms = []string{
	`source = "HOST/NAME/aws"`,
	`source = "HOST/NAME/aws"` + "\n" + `version = "~> 1.0"`,
	`source = "HOST/NAME/aws"` + "\n" + `version = ">= 1.1"`,
	`source = "git::https://HOST/NAME.git"`,
	`source = "git::https://HOST/NAME.git//sub?ref=main&depth=1"`,
	`source = "git::https://HOST/NAME.git?ref=v1"`,
	`source = "git::https://HOST/NAME.git"` + "\n" + `version = "1.0.0"`,
	`source = "https://HOST/NAME.git"`,
	`source = "oci://HOST/NAME?tag=module"`,
	`source = "oci://HOST/NAME?tag=other"`,
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

// A trial is a folder with one source, and the command with which the real
// client fetches it.
type trial struct {
	files   lab.Files
	command []string
}

func drawTrial(random *rand.Rand, host string) trial {
	name := pick(random, "team/private", "team/private", "team/private", "team/public", "team/missing")
	switch p := projectAt(host, name); random.IntN(5) {
	case 0:
		return trial{lab.Files{".gitmodules": submodules(p.repo)}, []string{"git", "clone", p.repo}}
	case 1:
		return trial{lab.Files{"Dockerfile": "FROM " + p.image}, []string{"crane", "manifest", p.image}}
	}
	form := strings.NewReplacer("HOST", host, "NAME", name).Replace(pick(random, append(moduleForms, moduleForms[0], moduleForms[3], moduleForms[8])...))
	return trial{lab.Files{"main.tf": "module \"m\" {\n" + form + "\n}\n"}, []string{"tofu", "init"}}
}

// drawHome gives each forge a rule that is right, wrong or missing, and the home a history.
func drawHome(t *testing.T, random *rand.Rand, forges []*lab.Forge) laptop {
	l := newLaptop(t)
	var rules []string
	for i, forge := range forges {
		right := pathOf(l.rule(t, forge.Host, forge.Password()))
		choices := []string{
			lab.Rule(forge.Host, right), lab.Rule(forge.Host, right), "",
			lab.Rule(forge.Host, right, `clients = ["git"]`), lab.Rule(forge.Host+"/team", right),
			lab.Rule(forge.Host, pathOf(l.rule(t, forge.Host, lab.Canary()))), lab.Rule(forge.Host, l.KV+"/nothing"),
		}
		if i == 0 {
			choices = choices[:1] // so that each client is wired
		}
		rules = append(rules, pick(random, choices...))
	}
	l.setupWith(t, rules...)
	t.Log(strings.Join(rules, ""))
	for _, i := range random.Perm(len(histories))[:2] {
		forge, isRight := pick(random, forges...), random.IntN(3) > 0
		password := map[bool]string{true: forge.Password(), false: lab.Canary()}[isRight]
		l.Env("HOST="+forge.Host, "PASSWORD="+password).MustRun(t, "sh", "-ec", histories[i])
		t.Logf("%s (for %s; right: %t)", histories[i], forge.Host, isRight)
	}
	l.User = l.Git(t, pick(random, lab.GitVersions...))
	return l
}

func TestCheckPassesJustWhatTheRealClientCanFetch(t *testing.T) {
	t.Parallel()
	forges := []*lab.Forge{lab.NewForge(t), lab.NewForge(t), lab.NewForge(t)}
	for _, forge := range forges {
		addProject(t, forge, "team/private")
		addProject(t, forge, "team/public")
		forge.MakePublic("team/public")
	}
	const trialsInHome = 12
	var passed atomic.Int32
	t.Run("homes", func(t *testing.T) {
		for home := range *homes {
			t.Run(fmt.Sprint(home), func(t *testing.T) {
				t.Parallel()
				random := rand.New(rand.NewPCG(*seed, uint64(home)))
				l := drawHome(t, random, forges)
				var trials []trial
				var folders []string
				for range trialsInHome {
					drawn := drawTrial(random, pick(random, forges...).Host)
					trials, folders = append(trials, drawn), append(folders, drawn.files.Write(t, lab.Dir(t)))
				}
				for i, r := range run(t, l.User, folders...) {
					fetch := l.In(folders[i]).Run(t, trials[i].command[0], trials[i].command[1:]...)
					if r.Status.Fails() != (fetch.Code != 0) {
						t.Errorf("%v\ncheck says %+v\nbut %v", trials[i].files, r, fetch)
					}
					if fetch.Code == 0 {
						passed.Add(1)
					}
				}
			})
		}
	})
	if total := *homes * trialsInHome; int(passed.Load()) < total/5 || int(passed.Load()) > total*4/5 {
		t.Errorf("%d of %d sources could be fetched, which leaves one side untested", passed.Load(), total)
	}
}
