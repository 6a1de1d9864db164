package main

import (
	"cmp"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"time"

	"credd/test/lab"
	"credd/test/lab/load"
)

// A command is timed from its start to its exit, and must print the password.
type command struct {
	argv, env   []string
	stdin, want string
	times       []time.Duration
}

func (r *rig) command(t lab.T, user lab.User, stdin, name string, args ...string) *command {
	return &command{argv: append([]string{user.Command(t, name).Path}, args...), env: user.Environ(), stdin: stdin, want: r.password}
}

// run does without os/exec, whose own cost would be added to both sides of a
// ratio and so flatter it.
func (c *command) run(t lab.T) time.Duration {
	in, feed, err := os.Pipe()
	lab.Must(t, err)
	defer in.Close()
	printed, out, err := os.Pipe()
	lab.Must(t, err)
	defer printed.Close()
	_, err = feed.WriteString(c.stdin)
	lab.Must(t, err)
	lab.Must(t, feed.Close())
	attr := &syscall.ProcAttr{Env: c.env, Files: []uintptr{in.Fd(), out.Fd(), out.Fd()}}

	began := time.Now()
	pid, err := syscall.ForkExec(c.argv[0], c.argv, attr)
	lab.Must(t, err)
	var status syscall.WaitStatus
	_, err = syscall.Wait4(pid, &status, 0, nil)
	took := time.Since(began)

	lab.Must(t, err)
	lab.Must(t, out.Close())
	if text, _ := io.ReadAll(printed); status != 0 || !strings.Contains(string(text), c.want) {
		lab.Fatalf(t, "%s gave no password: %s", c.argv[0], text)
	}
	return took
}

func (c *command) record(t lab.T) { c.times = append(c.times, c.run(t)) }

func (c *command) median() time.Duration { return median(c.times) }

func milliseconds(d time.Duration) string { return fmt.Sprintf("%.2f ms", d.Seconds()*1000) }

var gitQuery = "protocol=https\nhost=" + load.Host(0) + "\n"

func (r *rig) vaultKVGet(t lab.T) *command {
	user := r.Env(r.vault.Env(r.vault.Token(t, r.grant))...)
	return r.command(t, user, "", "vault", "kv", "get", "-field=password", r.kv+"/"+load.Host(0))
}

// gitCache returns a warm git-credential-cache of one git, called directly.
func (r *rig) gitCache(t lab.T, git string) *command {
	dir, sock := r.MustRun(t, git, "--exec-path").Line(), r.RuntimeDir+"/"+lab.Unique("cache")
	daemon := r.Start(t, dir+"/git-credential-cache--daemon", sock)
	daemon.Await(t, func() bool { return strings.Contains(daemon.Log(), "ok") })
	helper := dir + "/git-credential-cache"
	r.Stdin(gitQuery+"username=ci\npassword="+r.password+"\n").MustRun(t, helper, "--socket", sock, "store")
	return r.command(t, r.User, gitQuery, helper, "--socket", sock, "get")
}

// helpers times a warm `get` of each helper, in shuffled rounds.
func helpers(t lab.T, r *rig) []row {
	const rounds, vaultEvery = 2000, 50
	defer r.serve(t, r.vault.Endpoint).Stop(t)
	// Builds of git differ in how many libraries they load. The faster one counts.
	caches := []*command{r.gitCache(t, "git"), r.gitCache(t, "/usr/bin/git")}
	// The helper runs `git config` for each get, so its target is that of ls-remote.
	wired := r.Env("GIT_CONFIG_COUNT=1", "GIT_CONFIG_KEY_0=credential.helper", "GIT_CONFIG_VALUE_0=vault")
	git := r.command(t, wired, gitQuery, "git-credential-vault", "get")
	docker := r.command(t, r.User, load.Host(0), "docker-credential-vault", "get")
	tofu := r.command(t, r.User, "", "tofu-credentials-vault", "get", load.Host(0))
	vault, all := r.vaultKVGet(t), append([]*command{git, docker, tofu}, caches...)
	for round := range rounds {
		for _, i := range rand.Perm(len(all)) {
			all[i].record(t)
		}
		if round%vaultEvery == 0 {
			vault.record(t)
		}
	}

	base := slices.MinFunc(caches, func(a, b *command) int { return cmp.Compare(a.median(), b.median()) }).median()
	beside := func(measure string, c *command, most float64) row {
		ratio := float64(c.median()) / float64(base)
		result := row{measure: measure, figure: fmt.Sprintf("%s, %.2fx", milliseconds(c.median()), ratio)}
		if most > 0 {
			result.target, result.holds = fmt.Sprintf("at most %.1fx", most), ratio <= most
		}
		return result
	}
	return []row{
		{measure: "git-credential-cache get", figure: milliseconds(base)},
		beside("warm git get", git, 0),
		beside("warm docker get", docker, 1.7),
		beside("warm tofu get", tofu, 1.7),
		beside("vault kv get", vault, 0),
	}
}

// cold starts a daemon and a helper at once, as a new pod does, and times the
// helper's answer.
func cold(t lab.T, r *rig) []row {
	const rounds = 41
	user := r.Env("CREDD_SOCKET=" + r.Socket())
	git, vault := r.command(t, user, gitQuery, "git-credential-vault", "get"), r.vaultKVGet(t)
	first := func() (time.Duration, *lab.Process) {
		began := time.Now()
		daemon := user.Start(t, "credd", "serve")
		git.run(t)
		return time.Since(began), daemon
	}

	r.WriteConfig(t, r.config(r.vault.Endpoint, r.kv, few))
	var times []time.Duration
	for range rounds {
		took, daemon := first()
		times = append(times, took)
		daemon.Stop(t).Must(t)
		vault.record(t)
	}

	counter := r.vault.Proxy(t)
	r.WriteConfig(t, r.config(counter.Endpoint, r.kv, few))
	_, daemon := first()
	defer daemon.Stop(t)
	calls, took := len(counter.Calls()), median(times)
	return []row{
		{"start to first answer, with login", fmt.Sprintf("%s, %.2fx vault kv get", milliseconds(took), float64(took)/float64(vault.median())), "below 1x", took < vault.median()},
		{"  Vault calls", fmt.Sprint(calls), "at most 3", calls <= 3},
	}
}
