package main

import (
	"os"
	"time"

	"github.com/spf13/cobra"

	process "credd/internal/helper/aws"
	"credd/internal/tool/aws"
)

func awsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "aws PROFILE",
		Short: "Print the keys of an aws_profile, as AWS's credential_process",
		Long: `Print the keys of an aws_profile in the JSON form of AWS's credential_process.
The AWS CLI, the SDKs and tofu run it again when the keys are about to end.
credd run and the sidecar write the profiles, and credd setup prints them.`,
		Example: `  aws configure set credential_process 'credd aws deploy' --profile deploy
  aws s3 ls --profile deploy`,
		Args:              cobra.ExactArgs(1),
		ValidArgsFunction: cobra.NoFileCompletions,
	}
	file := cmd.Flags().String(aws.StoredFlag, "", "print the keys that this AWS config `file` holds")
	under := cmd.Flags().String(aws.ProcessFlag, "", "run that file's credential_process, as this `shell` would")
	// Only the file that `run` writes has a use for them.
	cmd.Flag(aws.StoredFlag).Hidden, cmd.Flag(aws.ProcessFlag).Hidden = true, true
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *under != "" {
			return aws.ConfigFile(*file).ExecProcess(args[0], *under)
		}
		keysOf := daemonOf(cmd).AWSKeys
		if *file != "" {
			keysOf = aws.ConfigFile(*file).StoredKeys
		}
		keys, err := keysOf(args[0])
		if err != nil {
			return err
		}
		return process.Reply(os.Stdout, keys, time.Now())
	}
	return cmd
}
