# The provider runs `tofu init` under TF_CLI_CONFIG_FILE=./.tofurc, whatever the
# pod says. This copies credd's file there; it holds no secret. For cluster-scoped
# Workspaces, put the same spec in a ProviderConfig of opentofu.upbound.io/v1beta1.
apiVersion: opentofu.m.upbound.io/v1beta1
kind: ClusterProviderConfig
metadata:
  name: credd
spec:
  credentials:
    - filename: .tofurc # exactly this name
      source: Filesystem
      fs: {path: /credd/tofurc}
  configuration: |
    terraform {
      backend "kubernetes" {
        secret_suffix     = "credd"
        namespace         = "crossplane-system"
        in_cluster_config = true
      }
    }
---
apiVersion: opentofu.m.upbound.io/v1beta1
kind: Workspace
metadata:
  name: network
spec:
  providerConfigRef: {kind: ClusterProviderConfig, name: credd}
  forProvider:
    source: Inline # Remote takes a git:: URL, but no registry address
    module: |
      module "from_registry" {
        source  = "gitlab.example.com/team/network/aws"
        version = "1.0.0"
      }
      module "from_git" {
        source = "git::https://gitlab.example.com/team/app.git?ref=main"
      }
      # A Workspace with no output and no resource never becomes Ready.
      output "network" {
        value = module.from_registry
      }
