// Package tool lists the tools whose own config credd knows. Each has a package in
// this folder with a Tool, which wires it, and a lookup.Model, which says where it
// looks for a login. To add one, list those in All and in Read.
package tool

import (
	"credd/internal/tool/aws"
	"credd/internal/tool/docker"
	"credd/internal/tool/git"
	"credd/internal/tool/tofu"
	"credd/internal/tool/wiring"
)

// A Tool knows how to make one kind of client call credd. Each method is called
// whatever the needs are, and does nothing if they ask nothing of this tool.
type Tool interface {
	// WireHome plans the changes to the user's files that n calls for, and takes
	// out what an earlier config called for and n does not.
	WireHome(p *wiring.Plan, n wiring.Needs) error
	// UnwireHome plans the reverse of every WireHome so far. It keeps whatever
	// the user has changed since.
	UnwireHome(p *wiring.Plan) error
	// WireCommand wires the tool for the command of `credd run`.
	WireCommand(c *wiring.Command, n wiring.Needs) error
	// UnwireCommand saves what the user has in the command's folder, and takes back
	// what was changed outside it. If `credd run` was killed, a later process calls
	// it. Then c has only ChangeHome and, unless the folder is gone, Dir.
	UnwireCommand(c *wiring.Command) error
	// WireVolume writes the tool's files in a sidecar's volume. It is called
	// again with each new config.
	WireVolume(v *wiring.Volume, n wiring.Needs) error
}

// All lists the tools in the order in which they are wired.
var All = []Tool{
	git.Tool{},
	docker.Tool{},
	tofu.Tool{},
	aws.Tool{},
}
