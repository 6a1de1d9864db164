# What every runner's namespace needs. Put two certificates beside this file,
# vault-ca.pem and host-ca.pem, then: kubectl apply -k . --namespace NAMESPACE
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
generatorOptions:
  disableNameSuffixHash: true # the runners name them, and credd reloads by itself
# None holds a secret. They are not ConfigMaps, which many accounts may write,
# because they decide where the pod's token and its logins go.
secretGenerator:
  - {name: credd, files: [credd.hcl, vault-ca.pem]} # for the sidecar
  - {name: credd-env, envs: [runner.env]} # for the runner
  - {name: credd-host-ca, files: [host-ca.pem]} # for the runner
resources:
  - serviceaccount.yaml
