#!/bin/sh
# Installs the pinned programs that the tests run, from conda-forge into .tools/.
#
#   scripts/tools.sh        everything that `make test` needs
#   scripts/tools.sh demo   only what `make demo` needs
set -eu
cd "$(dirname "$0")/.."

# Each entry is PROGRAM:PACKAGE=VERSION. PROGRAM is what must be on PATH when there is no installer.
demo="vault:vault=2.0.1 git:git=2.56.0 crane:crane=0.21.6 tofu:opentofu=1.11.5"
main="$demo terraform:terraform=1.15.5 skopeo:skopeo=1.22.0 docker:docker-cli=29.5.2
	etcd:etcd=3.4.16 kube-apiserver:kubernetes-server=1.34.3 kubectl:kubernetes-client=1.34.3
	sshd:openssh=10.2p1 zsh:zsh=5.9 fish:fish=4.6.0 golangci-lint:golangci-lint=2.12.2
	git-lfs:git-lfs=3.7.1 helm:kubernetes-helm=4.2.0 gitea:gitea=1.25.5 terragrunt:terragrunt=1.0.6"
old="git-old:git=2.39.2 terraform-old:terraform=1.3.9 git-lfs-old:git-lfs=3.2.0"

installer=$(command -v micromamba || command -v mamba || command -v conda || true)
missing=
options=
mkdir -p .tools
tools=$(cd .tools && pwd -P)

# provide FOLDER ENTRY... brings .tools/FOLDER up to date. Its file "pins" lists what it holds.
provide() {
	prefix=$tools/$1
	shift
	pins=
	stale=
	for entry; do
		program=${entry%%:*}
		pin=${entry#*:}
		pins="$pins $pin"
		grep -qsxF "$pin" "$prefix/pins" && continue
		stale=yes
		command -v "$program" >/dev/null || missing="$missing
  $program ($pin)"
	done
	[ -n "$stale" ] && [ -n "$installer" ] || return 0

	verb=create
	[ -d "$prefix/conda-meta" ] && verb=install
	echo "installing into $prefix:$pins" >&2
	# shellcheck disable=SC2086 # one word for each pin
	"$installer" $verb $options --quiet --yes --prefix "$prefix" --override-channels -c conda-forge $pins >&2
	# shellcheck disable=SC2086
	printf '%s\n' $pins >"$prefix/pins"
}

# shellcheck disable=SC2086 # one word for each entry
case ${1-all} in
demo) provide main $demo ;;
all)
	provide main $main
	provide old $old
	provide git-2.25 git-2.25:git=2.25.0
	provide git-2.47 git-2.47:git=2.47.1
	provide git-2.53 git-2.53:git=2.53.0
	provide aws aws:awscli=2.36.47
	provide pip python3:python=3.12.15 pip:pip=26.2.1
	provide npm npm:nodejs=26.10.0
	# The tests compile nothing, so cargo does without a gigabyte of C compiler.
	options=--no-deps
	provide cargo cargo:rust=1.96.0
	;;
*)
	echo "usage: $0 [demo]" >&2
	exit 2
	;;
esac

if [ -z "$installer" ] && [ -n "$missing" ]; then
	echo "these programs are missing:$missing" >&2
	echo "hint: install micromamba, mamba or conda and run this again, or put them on PATH under these names" >&2
	exit 1
fi
