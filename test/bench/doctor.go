package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"credd/test/lab"
)

// doctors times `credd doctor` on a config with many rules, before setup and after it, and
// counts how often it runs git.
func doctors(t lab.T, _ *rig) []row {
	const (
		small, large = 300, 3000
		most         = 1.5 * large / small // linear, with room for noise
	)
	short, long := examine(t, small), examine(t, large)
	var rows []row
	for i, home := range []string{"not wired", "wired"} {
		ratio := float64(long[i].took) / float64(short[i].took)
		rows = append(rows, row{
			measure: "doctor, 3,000 rules against 300, " + home,
			figure:  fmt.Sprintf("%d ms, %.1fx", long[i].took.Milliseconds(), ratio),
			target:  fmt.Sprintf("at most %.0fx", most), holds: ratio <= most,
		}, row{
			measure: "  its runs of git",
			figure:  fmt.Sprint(long[i].gits),
			target:  fmt.Sprintf("%d, as with 300", short[i].gits), holds: long[i].gits == short[i].gits,
		})
	}
	return rows
}

// An examination is the time that one doctor takes, and its number of gits.
type examination struct {
	took time.Duration
	gits int
}

// examine returns those before and after setup, in a home that has a stored login for
// each rule's host.
func examine(t lab.T, rules int) [2]examination {
	home := lab.NewRig(t)
	home.VaultLogin(t)
	home.Put(t, "forge")
	var config, stored strings.Builder
	for i := range rules {
		config.WriteString(lab.Rule(fmt.Sprintf("host%d.test", i), home.KV+"/forge"))
		fmt.Fprintf(&stored, "https://me:password%d@host%[1]d.test\n", i)
	}
	home.WriteConfig(t, home.Proxy.HCL(), config.String())
	home.WriteFile(t, ".gitconfig", "[credential]\n\thelper = store\n")
	home.WriteFile(t, ".git-credentials", stored.String())
	counting := home.WriteFile(t, "bin/git", "#!/bin/sh\necho >>\"$HOME/gits\"\nexec '"+lab.Tool(t, "git")+"' \"$@\"\n")
	lab.Must(t, os.Chmod(counting, 0o755))

	measure := func(wantCode int) examination {
		tally, began := home.WriteFile(t, "gits", ""), time.Now()
		if result := home.OnPath(home.Path("bin")).Within(10*time.Minute).Run(t, "credd", "doctor"); result.Code != wantCode {
			t.Fatalf("doctor exits with %d: %s", result.Code, result.Stderr)
		}
		return examination{time.Since(began), len(lab.ReadFile(t, tally))}
	}
	before := measure(1)
	home.MustRun(t, "credd", "setup")
	after := measure(0)
	home.MustRun(t, "credd", "stop")
	return [2]examination{before, after}
}
