version: "2"

run:
  build-tags: [e2e, root, dpkg, systemd, cluster]
  allow-serial-runners: true

linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - errorlint
    - forbidigo
    - gocritic
    - misspell
    - nolintlint
    - revive
    - unconvert
    - unparam
    - usestdlibvars
  settings:
    forbidigo:
      forbid:
        - pattern: \.(Write|Patch)(Raw|Bytes)(WithContext)?$
          pkg: ^github.com/hashicorp/vault/api$
          msg: after a standby's redirect vault/api sends null in place of raw bytes; use vault.Write
      analyze-types: true
    nolintlint:
      require-explanation: true
      require-specific: true
  exclusions:
    presets:
      - comments
      - std-error-handling

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
