package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"golang.org/x/term"

	"credd/internal/helper"
	"credd/internal/userfile"
)

// A terminal drops what is typed past this many bytes of a line, without a word.
const maxTypedBytes = 4095

// readSecret reads all of in, up to a limit. At a terminal it asks for one line
// instead, and does not echo.
func readSecret(in *os.File, prompt string) (raw []byte, err error) {
	if term.IsTerminal(int(in.Fd())) {
		fmt.Fprintf(os.Stderr, "%s (hidden): ", prompt)
		raw, err = readHidden(context.Background(), in)
		fmt.Fprintln(os.Stderr)
		if len(raw) >= maxTypedBytes {
			err = errors.New("the value is longer than a terminal takes in one line (4 KiB) and must be piped in")
		}
	} else {
		raw, err = io.ReadAll(helper.Limit(in))
	}
	if err != nil {
		return nil, err
	}
	return userfile.Decode(raw)
}

// readHidden reads a line from a terminal without echoing it. The echo is back on
// however that ends, also when ctx does or the user presses Ctrl-C.
func readHidden(ctx context.Context, terminal *os.File) ([]byte, error) {
	fd := int(terminal.Fd())
	before, err := term.GetState(fd)
	if err != nil {
		return nil, err
	}
	defer func() { _ = term.Restore(fd, before) }()
	interrupted := make(chan os.Signal, 1)
	signal.Notify(interrupted, os.Interrupt, syscall.SIGTERM)
	defer signal.Stop(interrupted)

	type input struct {
		line []byte
		err  error
	}
	typed := make(chan input, 1)
	go func() {
		line, err := term.ReadPassword(fd)
		typed <- input{line, err}
	}()
	select {
	case in := <-typed:
		return in.line, in.err
	case <-ctx.Done():
		return nil, ctx.Err()
	case sig := <-interrupted:
		// A shell stops its script only if the command ends by the signal.
		_ = term.Restore(fd, before)
		signal.Reset(sig)
		_ = syscall.Kill(os.Getpid(), sig.(syscall.Signal))
		return nil, exitCode(128 + sig.(syscall.Signal))
	}
}
