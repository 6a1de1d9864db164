# Crossplane's own config. Its role is bound to the provider's account alone, so no
# other runner can mint these AWS keys.
vault {
  address = "https://vault.example.com:8200"
  ca_cert = "vault-ca.pem" # leave out for a public CA
}

auth "kubernetes" {
  role     = "crossplane"
  jwt_file = "/etc/credd/token"
}

# Only the group that has your modules. With the git scope "path", a ProviderConfig's
# own .git-credentials keeps the rest of the host.
rule "gitlab.example.com/team" {
  clients = ["git"]
  path    = ["secret/crossplane-system/gitlab", "secret/shared/gitlab"]
}

# The module registry, for which tofu names only the host.
rule "gitlab.example.com" {
  clients = ["tofu"]
  path    = ["secret/crossplane-system/gitlab", "secret/shared/gitlab"]
}

# For modules and providers that are kept in a container registry, or in ECR.
rule "registry.example.com" {
  clients = ["docker"]
  path    = ["secret/crossplane-system/registry", "secret/shared/registry"]
}

rule "*.dkr.ecr.*.amazonaws.com" {
  clients  = ["docker"]
  path     = "aws/sts/ecr"
  exchange = "ecr"
}

# tofu's AWS provider and s3 backend use the profile "default" unless told otherwise.
aws_profile "default" {
  path = "aws/sts/crossplane"
}
