package main

import (
	"os"

	"github.com/spf13/cobra"

	"credd/internal/helper"
	"credd/internal/helper/kubelet"
)

func kubeletCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "kubelet",
		Short: "Answer the kubelet as its image credential provider",
		Long: `Answer one CredentialProviderRequest on stdin from the docker rules. The kubelet
runs this; see its CredentialProviderConfig.`,
		Example: `  echo '{"apiVersion": "credentialprovider.kubelet.k8s.io/v1",
    "kind": "CredentialProviderRequest", "image": "registry.example.com/app"}' | credd kubelet`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return kubelet.Serve(helper.Stdio{In: os.Stdin, Out: os.Stdout, Err: os.Stderr}, helper.At(socketPath(cmd)))
		},
	}
}
