// Command git-credential-vault gives git its credentials from credd.
package main

import (
	"os"

	"credd/internal/helper"
	"credd/internal/helper/git"
	"credd/internal/socket"
)

func main() {
	stdio := helper.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(git.Main(os.Args[1:], stdio, helper.At(socket.Locate())))
}
