// Command docker-credential-vault gives docker its credentials from credd.
package main

import (
	"os"

	"credd/internal/helper"
	"credd/internal/helper/docker"
	"credd/internal/socket"
)

func main() {
	stdio := helper.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(docker.Main(os.Args[1:], stdio, helper.At(socket.Locate())))
}
