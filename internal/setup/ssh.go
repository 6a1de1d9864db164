package setup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"credd/internal/config"
	"credd/internal/failure"
	"credd/internal/tool/wiring"
)

// noteSSH gives the lines with which ssh starts the daemon, logs in and uses its agent.
func (o Options) noteSSH(p *wiring.Plan, c *config.Config) {
	if len(c.SSHKeys) == 0 {
		return
	}
	program := filepath.Join(p.Bin, "credd")
	if strings.ContainsAny(program, "\"'\\\n") {
		program = "credd" // no way to write those suits every version of ssh
	}
	login := failure.ShellWord(program) + " login --if-needed"
	if !o.Socket.Personal {
		login += " --socket " + failure.ShellWord(o.Socket.File)
	}
	var commands []string
	for _, key := range c.SSHKeys {
		command := login
		if key.Vault != "" {
			command += " --vault " + failure.ShellWord(key.Vault)
		}
		if !slices.Contains(commands, command) {
			commands = append(commands, command)
		}
	}
	// The block has to match even if the login fails: in an outage the agent still has its keys.
	lines := fmt.Sprintf("Match host HOST exec \"%s; true\"\n  IdentityAgent %q",
		strings.Join(commands, "; "), o.Socket.Agent().File)
	p.Notes.Addf("add this to ~/.ssh/config, with their names for HOST, separated by commas:\n"+
		strings.ReplaceAll(lines, "%", "%%"), // ssh expands % in both lines
		"your ssh-agent is left alone, so ssh has to be told of credd's for the hosts of your ssh_key blocks")
}
