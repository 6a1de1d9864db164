package main

import "github.com/spf13/cobra"

var loginFlags = []string{"role", "mount", "audience", "jwt-file", "jwt-env", "role-id-env", "secret-id-env"}

// unlisted are the flags that a command accepts, so that one command line serves
// them all, but that change nothing of what it is for.
var unlisted = map[string][]string{
	"setup":      {"allow-uid", "socket"},
	"run":        {"allow-uid"},
	"doctor":     append([]string{"rule", "auth", "allow-uid", "remember"}, loginFlags...),
	"validate":   append([]string{"rule", "auth", "allow-uid", "remember", "socket"}, loginFlags...),
	"policy":     append([]string{"allow-uid", "remember", "socket"}, loginFlags...),
	"version":    {"socket"},
	"completion": {"socket"},
}

// shortenHelp leaves the unlisted flags out of each command's help.
func shortenHelp(root *cobra.Command) {
	printHelp := root.HelpFunc()
	root.SetHelpFunc(func(cmd *cobra.Command, args []string) {
		for _, name := range unlisted[cmd.Name()] {
			cmd.Flag(name).Hidden = true
		}
		printHelp(cmd, args)
	})
}
