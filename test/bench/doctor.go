package main

import (
	"fmt"
	"os"
	"strings"
	"time"

	"credd/test/lab"
)

// doctors measures `credd doctor` on a config with many rules, before setup and after it, and
// counts how often it runs git.
func doctors(t lab.T, _ *rig) []row {
	const (
		small, large = 300, 3000
		most         = 1.5 * large / small // linear, with room for noise
	)
	short, long := examine(t, small), examine(t, large)
	var rows []row
	for i, home := range []string{"not wired", "wired"} {
		ratio := float64(long[i].cpu) / float64(short[i].cpu)
		rows = append(rows, row{
			measure: "doctor, 3,000 rules against 300, " + home,
			figure:  fmt.Sprintf("%d ms of CPU, %.1fx", long[i].cpu.Milliseconds(), ratio),
			target:  fmt.Sprintf("at most %.0fx", most), holds: ratio <= most,
		}, row{
			measure: "  its runs of git",
			figure:  fmt.Sprint(long[i].gits),
			target:  fmt.Sprintf("%d, as with 300", short[i].gits), holds: long[i].gits == short[i].gits,
		})
	}
	return rows
}

// An examination is the CPU time of one doctor and of the daemon meanwhile, and its number of gits.
type examination struct {
	cpu  time.Duration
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

	daemon := home.Serve(t)
	defer daemon.Stop(t)

	measure := func(wantCode int) examination {
		tally, before := home.WriteFile(t, "gits", ""), cpuSoFar(t, daemon)
		doctor := home.OnPath(home.Path("bin")).Command(t, "credd", "doctor")
		err := doctor.Run()
		if doctor.ProcessState.ExitCode() != wantCode {
			t.Fatalf("doctor does not exit with %d: %v", wantCode, err)
		}
		own := doctor.ProcessState.UserTime() + doctor.ProcessState.SystemTime()
		return examination{own + cpuSoFar(t, daemon) - before, len(lab.ReadFile(t, tally))}
	}
	before := measure(1)
	home.MustRun(t, "credd", "setup")
	return [2]examination{before, measure(0)}
}

// cpuSoFar returns the time that a running process has spent on a CPU.
func cpuSoFar(t lab.T, p *lab.Process) time.Duration {
	const tick, userTime = 10 * time.Millisecond, 13 // the unit, and the first of two fields
	var user, system time.Duration
	fields := strings.Fields(lab.ReadFile(t, fmt.Sprintf("/proc/%d/stat", p.Pid())))
	_, err := fmt.Sscan(fields[userTime]+" "+fields[userTime+1], &user, &system)
	lab.Must(t, err)
	return (user + system) * tick
}
