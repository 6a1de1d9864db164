package main

import (
	"fmt"
	"math/rand/v2"

	"credd/test/lab"
)

// lsRemote measures the newest git, and the oldest, which takes only a password.
func lsRemote(t lab.T, r *rig) []row {
	return append(lsRemoteWith(t, r, lab.GitVersions[len(lab.GitVersions)-1]), lsRemoteWith(t, r, lab.GitVersions[0])...)
}

// lsRemoteWith times a whole git command through credd and through git's `store`
// helper, in shuffled rounds. The forge is on loopback, so no network hides the
// helper's share.
func lsRemoteWith(t lab.T, r *rig, version string) []row {
	const rounds, most = 300, 1.1
	forge := lab.NewForge(t)
	forge.SetPassword(r.password)
	repo := forge.AddRepo(t, "team/app", nil)
	r.vault.Put(t, r.kv+"/forge", r.secret())
	listing := func(user lab.User) *command {
		c := r.command(t, user.Git(t, version), "", "git", "-C", user.Home, "ls-remote", repo)
		c.want = "refs/heads/main"
		c.run(t) // fills the cache
		return c
	}

	storing := lab.NewUserWithoutCredd(t)
	storing.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
	storing.WriteFile(t, ".git-credentials", "https://ci:"+r.password+"@"+forge.Host+"\n")

	wired := lab.NewUser(t)
	wired.WriteConfig(t, r.config(r.vault.Endpoint, r.kv, 0),
		lab.Rule(forge.Host, r.kv+"/forge", `clients = ["git"]`))
	wired.MustRun(t, "credd", "setup")

	byName := lab.NewUser(t).Env("CREDD_SOCKET=" + wired.Socket())
	byName.WriteFile(t, ".gitconfig", "[credential]\n\thelper = vault\n")

	store, setup, named := listing(storing), listing(wired), listing(byName)
	defer wired.MustRun(t, "credd", "stop")
	all := []*command{store, setup, named}
	for range rounds {
		for _, i := range rand.Perm(len(all)) {
			all[i].record(t)
		}
	}

	ratio := func(c *command) float64 { return float64(c.median()) / float64(store.median()) }
	figure := func(c *command) string { return fmt.Sprintf("%s, %.2fx", milliseconds(c.median()), ratio(c)) }
	return []row{
		{measure: "git " + version + " ls-remote through store", figure: milliseconds(store.median())},
		{"  through credd, wired by setup", figure(setup), fmt.Sprintf("at most %.1fx", most), ratio(setup) <= most},
		{measure: "  with `helper = vault`", figure: figure(named)},
	}
}
