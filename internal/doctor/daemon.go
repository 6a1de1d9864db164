package doctor

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"credd/internal/config"
	"credd/internal/tool/checklist"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
	"credd/internal/wire"
)

// checkDaemon follows the socket to each secret, and learns what the clients
// need: from the daemon, since a container has no config, or else from the file.
func (e *exam) checkDaemon(source config.Source) (_ wire.StatusReport, reached bool) {
	status, err := e.status()
	if err != nil {
		c, configErr := source.Load()
		if configErr == nil {
			e.Needs = wiring.NeedsOf(c)
		} else if !errors.Is(configErr, config.ErrNone) {
			e.AddError("config", configErr)
		}
		e.AddError("daemon", err)
		return status, false
	}
	e.Needs, e.Refused = wiring.NeedsOfReport(status.Config), status.Refused

	e.Pass("daemon", "credd %s at %s", status.Version, e.Daemon.Socket.File)
	if status.Version != wire.Release && e.Daemon.Socket.Personal {
		e.Add("daemon", checklist.Warn, "credd stop",
			"the daemon is not of this release, %s", wire.Release)
	}
	e.checkConfig(status.Config)
	if len(status.Config.Rules)+len(status.Config.SSHKeys)+len(status.Config.AWSProfiles) > 0 {
		e.checkVaults(status)
	}
	return status, true
}

// status reaches the daemon as a helper would, and has it catch up with its file.
func (e *exam) status() (wire.StatusReport, error) {
	if err := e.Daemon.Start(); err != nil {
		return wire.StatusReport{}, err
	}
	if err := e.Daemon.Reload(); err != nil {
		return wire.StatusReport{}, err
	}
	return e.Daemon.Status()
}

func (e *exam) checkConfig(c wire.ConfigReport) {
	if c.ReloadError != "" {
		e.Add("config", checklist.Fail,
			"correct the file; the last good config is in force meanwhile", "%s", c.ReloadError)
	}
	e.Pass("config", "%s", strings.Join(append([]string{cmp.Or(c.File, "flags")}, c.Includes...), ", "))
	switch {
	case len(c.Rules)+len(c.SSHKeys)+len(c.AWSProfiles) > 0, e.Needs.Remember:
	case c.HiddenRules > 0 && e.Daemon.Socket.Personal:
		e.Add("rule", checklist.Warn, "", "the allow_uids of each rule leaves out uid %d", os.Geteuid())
	default:
		e.Add("rule", checklist.Fail, "add a rule to the config",
			"no rule exists for uid %d", os.Geteuid())
	}
}

// checkAgent only warns, since ssh's config has many ways to name an agent.
func (e *exam) checkAgent() {
	agent := e.Daemon.Socket.Agent().File
	sshConfig, _ := os.ReadFile(filepath.Join(e.Home, ".ssh", "config"))
	if os.Getenv("SSH_AUTH_SOCK") != agent && !strings.Contains(string(sshConfig), agent) {
		e.Add("ssh", checklist.Warn, "export SSH_AUTH_SOCK="+userfile.ShellQuote(agent),
			"neither SSH_AUTH_SOCK nor an IdentityAgent in ~/.ssh/config names credd's agent")
	}
}
