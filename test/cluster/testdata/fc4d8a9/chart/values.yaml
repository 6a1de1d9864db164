# credd's image, in a registry that the nodes can already pull from. Required.
image: ""

# credd's config, as HCL. Required; pass a file with --set-file config=credd.hcl.
# It is copied into each pod's annotations, so it must hold no secret.
config: ""

# The CA of Vault's certificate, as PEM. Leave it empty for a public CA.
vaultCA: ""

# The private CAs of your git hosts and registries, as PEM, by host:
#
#   hostCAs:
#     gitlab.example.com: |
#       -----BEGIN CERTIFICATE-----
hostCAs: {}

# The sidecar's resources. A namespace with a quota refuses a pod that has no limits.
# The memory covers the shared volume too.
resources:
  requests: {cpu: 10m, memory: 64Mi}
  limits: {cpu: 500m, memory: 128Mi}
