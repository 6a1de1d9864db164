# credd's image, of the same release as this chart, in a registry that the nodes
# can pull from. Required.
image: ""

# The Secrets that pull it, as in [{name: pull}]. Each runner's namespace needs
# them, and so does the release's.
imagePullSecrets: []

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

# What a pod's label credd/inject must say. Each release needs its own.
label: "true"

# The namespaces whose pods are served, as a label selector. Empty means all.
namespaceSelector: {}

# The namespaces in which a ConfigMap named credd may add rules.
namespaceRules: []

# The address of the sidecar's Prometheus metrics, such as ":9464". Empty means none.
metrics: ""

# More variables for the sidecar, as in a container's env.
extraEnv: []

# The sidecar's resources. A namespace with a quota refuses a pod that has no limits.
resources:
  requests: {cpu: 10m, memory: 16Mi}
  limits: {cpu: 500m, memory: 128Mi}

# Each key replaces that of the sidecar's security context, which meets Pod Security
# "restricted". Where the cluster assigns uids, set runAsUser to null.
securityContext:
  runAsUser: 65532
