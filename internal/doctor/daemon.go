package doctor

import (
	"cmp"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/config"
	"credd/internal/credential"
	"credd/internal/helper"
	"credd/internal/rule"
	"credd/internal/wire"
	"credd/internal/wiring"
)

// checkDaemon follows the socket to each secret, and learns what the clients
// need: from the daemon, since a container has no config, or else from the file.
func (e *exam) checkDaemon(source config.Source) (reached bool) {
	status, err := e.status()
	if err != nil {
		if c, err := source.Load(); err == nil {
			e.needs = wiring.NeedsOf(c)
		} else if !errors.Is(err, config.ErrNone) {
			e.addError("config", err)
		}
		e.addError("daemon", err)
		return false
	}
	e.pass("daemon", "credd %s at %s", status.Version, e.socket.File)
	if status.Version != wire.Release && e.socket.Personal {
		e.add("daemon", Warn, "credd stop", "the daemon is not of this release, %s", wire.Release)
	}
	if problem := status.Config.ReloadError; problem != "" {
		e.add("config", Fail, "correct the file; the last good config is in force meanwhile", "%s", problem)
	}
	e.pass("config", "%s", cmp.Or(status.Config.File, "flags"))
	e.needs.Remember = status.Config.RememberSeconds > 0
	for _, r := range status.Config.Rules {
		if pattern, err := rule.ParsePattern(r.Pattern); err == nil {
			e.needs.Add(pattern, r.Clients)
		}
	}
	if len(status.Config.Rules)+len(status.Config.SSHKeys) > 0 {
		e.checkVault(status)
	} else if !e.needs.Remember {
		e.add("rule", Fail, "add a rule to the config", "no rule exists for uid %d", os.Geteuid())
	}
	return true
}

func (e *exam) checkVault(status wire.StatusReport) {
	if _, err := helper.At(e.socket)(wire.Request{Op: wire.Login}); err != nil {
		e.addError("login", err)
		return
	}
	e.pass("login", "%s at %s", status.Login.Method, status.Login.Address)
	for _, r := range status.Config.Rules {
		e.probe("rule", r.Pattern, r.Clients...)
	}
	for _, name := range status.Config.SSHKeys {
		e.probe("ssh key", name, "")
		e.checkAgent()
	}
}

// status reaches the daemon as a helper would, and has it catch up with its file.
func (e *exam) status() (status wire.StatusReport, err error) {
	conn, err := e.socket.Reach()
	if err != nil {
		return status, err
	}
	defer conn.Close()
	if _, err := helper.Exchange(conn, wire.Request{Op: wire.Reload}); err != nil {
		return status, err
	}
	resp, err := helper.At(e.socket)(wire.Request{Op: wire.Status})
	if err != nil {
		return status, err
	}
	return status, json.Unmarshal([]byte(resp.Report), &status)
}

func (e *exam) probe(check, name string, clients ...credential.Client) {
	var findings []string
	who := map[string][]credential.Client{}
	for _, client := range clients {
		resp, err := helper.At(e.socket)(wire.Request{Op: wire.Probe, Client: client, Name: name})
		if err != nil {
			e.addError(check, err)
			return
		}
		if who[resp.Report] = append(who[resp.Report], client); !slices.Contains(findings, resp.Report) {
			findings = append(findings, resp.Report)
		}
	}
	if len(findings) > 1 {
		for i, finding := range findings {
			findings[i] += " (" + credential.JoinClients(who[finding]) + ")"
		}
	}
	e.add(check, Pass, "", "%s: %s", name, strings.Join(findings, "; "))
}

// checkAgent only warns, since ssh's config has many ways to name an agent.
func (e *exam) checkAgent() {
	agent := e.socket.Agent().File
	sshConfig, _ := os.ReadFile(filepath.Join(e.home, ".ssh", "config"))
	if os.Getenv("SSH_AUTH_SOCK") != agent && !strings.Contains(string(sshConfig), agent) {
		e.add("ssh", Warn, "export SSH_AUTH_SOCK="+wiring.ShellQuote(agent), "neither SSH_AUTH_SOCK nor an IdentityAgent in ~/.ssh/config names credd's agent")
	}
}
