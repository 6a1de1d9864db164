// Package tofu speaks the credentials helper protocol of OpenTofu and Terraform.
package tofu

import (
	"encoding/json"
	"errors"
	"io"
	"os"
	"strings"

	"credd/internal/credential"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/socket"
	"credd/internal/wire"
)

const usage = `Usage: tofu-credentials-vault get|store|forget HOST

Gives OpenTofu and Terraform their tokens from credd. They run it under the name
terraform-credentials-vault; "credd setup" tells them to.

Example:
  tofu-credentials-vault get gitlab.example.com
`

type object struct {
	Token string `json:"token,omitempty"`
}

// Main runs the helper, and returns its exit code.
func Main(args []string, stdio helper.Stdio, ask helper.Ask) int {
	var verb string
	req := wire.Request{Client: credential.Tofu}
	if n := len(args); n >= 2 { // arguments from the CLI config come first
		verb, req.Address = args[n-2], credential.ParseAddress(args[n-1])
	}
	var err error
	switch verb {
	case "get":
		err = get(req, stdio, ask)
	case "store":
		err = store(req, args[len(args)-1], stdio, ask)
	case "forget":
		req.Op = wire.Erase
		_, err = ask(req)
	default:
		return stdio.Usage("tofu-credentials-vault", usage, args)
	}
	if err != nil {
		return stdio.Fail(err)
	}
	return 0
}

func get(req wire.Request, stdio helper.Stdio, ask helper.Ask) error {
	req.Op, req.PID, req.ParentPID = wire.Get, int64(os.Getpid()), int64(os.Getppid())
	resp, err := ask(req)
	if err != nil && failure.From(err).NeedsLogin {
		tellUser(err)
	}
	if errors.Is(err, socket.ErrNoDaemon) {
		// tofu asks about every host, so an error would stop public providers too.
		stdio.Fail(err)
	} else if err != nil {
		return err
	}
	out := json.NewEncoder(stdio.Out)
	out.SetEscapeHTML(false)
	return out.Encode(object{resp.Credential.Password.Reveal()})
}

// store gives a token to credd, or else keeps it as tofu would. The host has issued
// it already, so a failure here loses it.
func store(req wire.Request, host string, stdio helper.Stdio, ask helper.Ask) error {
	input, err := io.ReadAll(helper.Limit(stdio.In))
	if err != nil {
		return err
	}
	var o object
	if json.Unmarshal(input, &o) != nil || o.Token == "" {
		return errors.New(`the input is not a JSON object with a "token"`)
	}
	req.Op, req.Offered.Password = wire.Store, credential.NewSecret(o.Token)
	resp, err := ask(req)
	if daemonAnswered := err == nil || resp.Failure != nil; daemonAnswered && !resp.Declined {
		return err
	}
	file, saveErr := saveAsTofu(host, strings.TrimSpace(string(input)))
	if err == nil || saveErr != nil {
		return errors.Join(err, saveErr)
	}
	kept := failure.Fault.Failf("the token is kept in %s instead, which tofu reads before it asks credd", file).
		WithHint("`tofu logout %s` removes it", failure.ShellWord(host))
	for _, notice := range []error{err, kept} {
		tellUser(notice)
		stdio.Fail(notice)
	}
	return nil
}
