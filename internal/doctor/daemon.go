package doctor

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"credd/internal/config"
	"credd/internal/failure"
	"credd/internal/tool/wiring"
	"credd/internal/userfile"
	"credd/internal/wire"
)

// checkDaemon follows the socket to each secret, and learns what the clients
// need: from the daemon, since a container has no config, or else from the file.
func (e *exam) checkDaemon(source config.Source) (_ wire.StatusReport, reached bool) {
	status, err := e.daemon.FreshStatus()
	if err != nil {
		c, configErr := source.Load()
		if configErr == nil {
			e.needs = wiring.NeedsOf(c)
		} else if !errors.Is(configErr, config.ErrNone) {
			e.addError("config", configErr)
		}
		e.addError("daemon", err)
		e.vault.unreached = true
		return status, false
	}
	e.needs, e.vault.refused = wiring.NeedsOfReport(status.Config), status.Refused

	e.pass("daemon", "credd %s at %s", status.Version, e.daemon.Socket.File)
	if status.Version != wire.Release && e.daemon.Socket.Personal {
		e.add("daemon", Warn, "credd stop",
			"the daemon is not of this release, %s", wire.Release)
	}
	e.checkConfig(status.Config)
	e.checkVariables(source)
	if readsVault(status.Config) {
		e.checkVaults(status)
	}
	return status, true
}

func readsVault(c wire.ConfigReport) bool { return len(c.Rules)+len(c.SSHKeys)+len(c.AWSProfiles) > 0 }

func (e *exam) checkConfig(c wire.ConfigReport) {
	if c.ReloadError != "" {
		e.add("config", Fail,
			"correct the file; the last good config is in force meanwhile", "%s", c.ReloadError)
	}
	e.pass("config", "%s", strings.Join(append([]string{cmp.Or(c.File, "flags")}, c.Includes...), ", "))
	switch {
	case readsVault(c), e.needs.Remember:
	case c.HiddenRules > 0 && e.daemon.Socket.Personal:
		e.add("rule", Warn, "", "the allow_uids of each rule leaves out uid %d", os.Geteuid())
	default:
		e.add("rule", Fail, "add a rule to the config",
			"no rule exists for uid %d", os.Geteuid())
	}
}

// checkVariables names those that the vault command would act on, and credd does not.
func (e *exam) checkVariables(source config.Source) {
	c, err := source.Load()
	if err != nil {
		return // there is no config here, or the daemon has named its fault
	}
	for _, name := range c.IgnoredVariables() {
		e.add("config", Warn, "unset it, or put its setting in the config's vault block", "%s is set, and credd ignores it", name)
	}
}

// checkAgent only warns, since ssh's config has many ways to name an agent.
func (e *exam) checkAgent() {
	agent := e.daemon.Socket.Agent().File
	if !userfile.Exists(agent) {
		return // only credd's own socket was forwarded
	}
	sshConfig, _ := os.ReadFile(filepath.Join(e.machine.Home, ".ssh", "config"))
	if os.Getenv("SSH_AUTH_SOCK") != agent && !strings.Contains(string(sshConfig), agent) {
		e.add("ssh", Warn, "export SSH_AUTH_SOCK="+failure.ShellWord(agent),
			"neither SSH_AUTH_SOCK nor an IdentityAgent in ~/.ssh/config names credd's agent")
	}
}
