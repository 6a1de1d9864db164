rule "plain.test" {
  clients = ["git"]
  path    = "secret/people/alice/plain.test/git"
}

rule "http://plain.test:8080" {
  clients = ["git"]
  path    = "secret/people/alice/plain.test:8080/git-http"
}

rule "accounts.test" {
  clients = ["git"]
  path    = "secret/people/alice/accounts.test/git"
}

rule "token.test" {
  clients = ["git"]
  path    = "secret/people/alice/token.test/git"
}

rule "registry.test" {
  clients  = ["docker"]
  path     = "secret/people/alice/registry.test/docker"
  writable = true
}

rule "docker.io" {
  clients  = ["docker"]
  path     = "secret/people/alice/docker.io/docker"
  writable = true
}

rule "identity.test" {
  clients  = ["docker"]
  path     = "secret/people/alice/identity.test/docker"
  writable = true
}

rule "modules.test" {
  clients  = ["tofu"]
  path     = "secret/people/alice/modules.test/tofu"
  writable = true
}
