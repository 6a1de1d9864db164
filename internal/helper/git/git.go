// Package git speaks git's credential helper protocol.
package git

import (
	"io"
	"strings"

	"credd/internal/helper"
	"credd/internal/wire"
)

const usage = `Usage: git-credential-vault get|store|erase|capability

Gives git its credentials from credd. git runs it; "credd setup" tells git to.

Example:
  printf 'protocol=https\nhost=gitlab.example.com\n' | git-credential-vault get
`

// Main runs the helper, and returns its exit code.
func Main(args []string, stdio helper.Stdio, ask helper.Ask) int {
	var op string
	if len(args) > 0 {
		op = args[len(args)-1] // arguments from git's config come first
	}
	var err error
	switch {
	case op == "get", op == "store", op == "erase":
		err = serve(wire.Op(op), stdio, ask)
	case op == "capability":
		_, err = io.WriteString(stdio.Out, "version 0\ncapability authtype\ncapability state\n")
	case op == "", op == "help", op == "version", strings.HasPrefix(op, "-"):
		return stdio.Usage("git-credential-vault", usage, args)
	default: // git reserves other operations, and asks helpers to ignore them
	}
	if err != nil {
		return stdio.Fail(err)
	}
	return 0
}

func serve(op wire.Op, stdio helper.Stdio, ask helper.Ask) error {
	q, err := readQuery(stdio.In)
	if err != nil || !q.complete || op == wire.Store && q.ephemeral {
		return err
	}
	q.request.Op = op
	resp, err := ask(q.request)
	if err != nil || !resp.Found {
		return err
	}
	text, err := q.render(resp)
	if err != nil {
		return err
	}
	_, err = stdio.Out.Write(text)
	return err
}
