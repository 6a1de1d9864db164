vault {
  address = "https://vault.example.com:8200"
  ca_cert = "vault-ca.pem" # leave out for a public CA
}

auth "kubernetes" {
  role     = "credd"
  jwt_file = "/etc/credd/token"
}

# The namespace's own secret if there is one, else the one that all share.
rule "gitlab.example.com" {
  path = ["secret/${env.POD_NAMESPACE}/gitlab", "secret/shared/gitlab"]
}

rule "registry.example.com" {
  clients = ["docker"]
  path    = ["secret/${env.POD_NAMESPACE}/registry", "secret/shared/registry"]
}
