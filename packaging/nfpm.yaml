# The deb and the rpm. scripts/dist.sh runs nfpm in the unpacked archive.
name: credd
arch: ${ARCH}
version: ${PACKAGE_VERSION}
version_schema: none
section: utils
maintainer: The credd authors
license: Apache-2.0
description: |
  Credentials for git, docker and OpenTofu from Vault
  A daemon and three credential helpers that keep secrets off the disk.
recommends: [ca-certificates]
rpm:
  buildhost: localhost # or it records the machine's name
contents:
  - {src: bin/credd, dst: /usr/bin/credd}
  - {src: bin/git-credential-vault, dst: /usr/bin/git-credential-vault}
  - {src: bin/docker-credential-vault, dst: /usr/bin/docker-credential-vault}
  - {src: bin/tofu-credentials-vault, dst: /usr/bin/tofu-credentials-vault}
  - {src: tofu-credentials-vault, dst: /usr/bin/terraform-credentials-vault, type: symlink, file_info: {mode: 0777}}
  - {src: credd.service, dst: /usr/lib/systemd/user/credd.service}
  - {src: completions/credd.bash, dst: /usr/share/bash-completion/completions/credd}
  - {src: completions/credd.fish, dst: /usr/share/fish/vendor_completions.d/credd.fish}
  - {src: completions/_credd, dst: /usr/share/zsh/vendor-completions/_credd, packager: deb}
  - {src: completions/_credd, dst: /usr/share/zsh/site-functions/_credd, packager: rpm}
  - {src: LICENSE, dst: /usr/share/doc/credd/copyright, packager: deb}
  - {src: LICENSE, dst: /usr/share/licenses/credd/LICENSE, packager: rpm, type: license}
