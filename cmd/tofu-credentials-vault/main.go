// Command tofu-credentials-vault gives OpenTofu and Terraform their tokens from credd.
package main

import (
	"os"

	"credd/internal/helper"
	"credd/internal/helper/tofu"
	"credd/internal/socket"
)

func main() {
	stdio := helper.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}
	os.Exit(tofu.Main(os.Args[1:], stdio, helper.At(socket.Locate())))
}
