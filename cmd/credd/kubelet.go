package main

import (
	"os"

	"github.com/spf13/cobra"

	"credd/internal/config"
	"credd/internal/failure"
	"credd/internal/helper"
	"credd/internal/helper/kubelet"
	"credd/internal/run/pull"
)

func kubeletCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "kubelet",
		Short: "Answer the kubelet as its image credential provider",
		Long: `Answer one CredentialProviderRequest on stdin from the docker rules. The kubelet
runs this; see its CredentialProviderConfig.

With --config, credd logs in to Vault as the pod's service account, with the token
in the request, and needs no daemon. Without it, credd asks the node's daemon.`,
		Example: `  echo '{"apiVersion": "credentialprovider.kubelet.k8s.io/v1",
    "kind": "CredentialProviderRequest", "image": "registry.example.com/app"}' | credd kubelet`,
		Args: cobra.NoArgs,
	}
	file := cmd.Flags().String("config", "", "log in as the pod, under this config `file`")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cmd.Flags().Changed("config") && *file == "" {
			return usagef("--config needs a file")
		}
		request, err := kubelet.ReadRequest(os.Stdin)
		if err != nil {
			return err
		}
		if *file != "" {
			source := locateConfig(config.Flags{Config: *file})
			return pull.AsPod(os.Stdout, request, source)
		}
		if request.Token.IsSet() {
			warn(failure.Fault.Failf("warning: the pod's token is not used, so every pod pulls as the node").
				WithHint("add --config FILE to the provider's args, or remove its tokenAttributes"))
		}
		return request.Answer(os.Stdout, helper.At(socketPath(cmd)))
	}
	return cmd
}
