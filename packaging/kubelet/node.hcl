# credd on a Kubernetes node: /etc/credd/node.hcl. See docs/pull-secrets.md.

vault {
  address = "https://vault.example.com:8200"
  ca_cert = "/etc/credd/vault-ca.pem"

  # The kubelet's own certificate and key, so that no secret has to be shipped.
  client_cert = "/var/lib/kubelet/pki/kubelet-client-current.pem"
  client_key  = "/var/lib/kubelet/pki/kubelet-client-current.pem"
}

auth "cert" {
  role = "node"
}

rule "registry.example.com" {
  clients = ["docker"]
  path    = "secret/nodes/registry"
}

rule "docker.io" {
  clients = ["docker"]
  path    = "secret/nodes/docker-hub"
}
