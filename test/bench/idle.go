package main

import (
	"fmt"
	"path/filepath"
	"time"

	"credd/test/lab"
	"credd/test/lab/load"
)

const (
	settling = 6 * time.Second // for its connection to Vault to close
	watching = 10 * time.Second
)

// anonymous returns the memory that is a process's own, in MiB. The rest is
// pages of its binary, which all copies share.
func anonymous(t lab.T, p *lab.Process) float64 {
	return float64(load.Number(t, lab.ReadFile(t, fmt.Sprintf("/proc/%d/status", p.Pid())), "RssAnon:")) / 1024
}

// wakeUps returns how often the threads of a process have gone back to sleep.
func wakeUps(t lab.T, p *lab.Process) (count int) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*/status", p.Pid()))
	lab.Must(t, err)
	for _, status := range threads {
		count += load.Number(t, lab.ReadFile(t, status), "voluntary_ctxt_switches:")
	}
	return count
}

// vaultAgent returns an agent that has logged in and served the same secrets.
func (r *rig) vaultAgent(t lab.T) *lab.Process {
	addr := lab.FreeAddr(t)
	agent := r.Start(t, "vault", "agent", "-config", lab.TempFile(t, "agent.hcl", r.vault.HCL()+fmt.Sprintf(`
auto_auth {
  method "jwt" {
    mount_path = "auth/%s"
    config     = { role = %q, path = %q, remove_jwt_after_reading = false }
  }
}
api_proxy { use_auto_auth_token = true }
listener "tcp" {
  address     = %q
  tls_disable = true
}`, r.login.Mount, r.login.Role, r.jwtFile, addr)))
	for i := range few {
		agent.Await(t, func() bool {
			return r.Env("VAULT_ADDR=http://"+addr).Run(t, "vault", "kv", "get", r.kv+"/"+load.Host(i)).Code == 0
		})
	}
	return agent
}

// idle watches a daemon that has just served a burst from 1,000 callers, and a Vault Agent.
func idle(t lab.T, r *rig) []row {
	counter := r.vault.Proxy(t)
	daemon, agent := r.serve(t, counter.Endpoint), r.vaultAgent(t)
	defer daemon.Stop(t)
	defer agent.Kill()
	hammer(t, r.Socket(), r.password, 1000)
	time.Sleep(settling)

	counter.Reset()
	ours, theirs := wakeUps(t, daemon), wakeUps(t, agent)
	time.Sleep(watching)
	ours, theirs = wakeUps(t, daemon)-ours, wakeUps(t, agent)-theirs
	memory, calls := anonymous(t, daemon), len(counter.Calls())
	return []row{
		{measure: "idle vault agent", figure: fmt.Sprintf("%.1f MiB, %d wake-ups in %v", anonymous(t, agent), theirs, watching)},
		{"idle daemon after a burst, 10 rules", fmt.Sprintf("%.1f MiB", memory), "under 9 MiB", memory < 9},
		{fmt.Sprint("  wake-ups and Vault calls in ", watching), fmt.Sprintf("%d and %d", ours, calls), "none", ours+calls == 0},
	}
}
