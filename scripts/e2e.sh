#!/bin/sh
# Runs the end-to-end tests that this machine can run, and names the others.
# With CI=true none is left out for a missing program, so that it fails.
#
#   scripts/e2e.sh [GO TEST FLAG...]
set -eu
cd "$(dirname "$0")/.."

tags=e2e
# These tests change uid and make namespaces.
[ "$(uname)-$(id -u)" != Linux-0 ] || tags=$tags,root

# optional TAG PROGRAM... adds the tag of the tests that need these programs.
optional() {
	tag=$1
	shift
	for program; do
		[ "${CI-}" = true ] || command -v "$program" >/dev/null || return 0
	done
	tags=$tags,$tag
}
optional dpkg dpkg
optional systemd systemctl systemd-analyze

# One build serves every package. It is in /tmp so that other uids can run it.
LAB_BIN=$(cd "$(mktemp -d /tmp/lab-bin.XXXXXX)" && pwd -P)
export LAB_BIN
trap 'rm -rf "$LAB_BIN"' EXIT
trap 'exit 130' INT TERM
chmod 755 "$LAB_BIN"
(umask 022 && CGO_ENABLED=0 go build -trimpath -buildvcs=false -ldflags '-s -w' -o "$LAB_BIN" ./cmd/...)
ln -s tofu-credentials-vault "$LAB_BIN/terraform-credentials-vault"

# These tests often wait, so more run at once than there are cores, and the longest
# start first. Go's test cache cannot see the programs that they run, hence -count=1.
status=0
go test -tags "$tags" -vet=off -count=1 -p 4 -parallel 6 "$@" \
	./test/e2e/git ./test/e2e/laptop ./test/e2e/pods ./test/e2e/lifetime ./test/e2e/limits ./test/... || status=$?

go list -tags "$tags" -f '{{range .IgnoredGoFiles}}{{$.Dir}}/{{.}}{{"\n"}}{{end}}' ./test/e2e/... |
	while read -r file; do
		needs=$(sed -n 's|^//go:build e2e && ||p' "$file")
		case $file in *_linux_test.go) [ "$(uname)" = Linux ] || needs=linux ;; esac
		sed -n "s/^func \(Test[A-Za-z0-9_]*\)(t .*/\1/p" "$file" | while read -r name; do
			echo "left out: $name, which needs $needs"
		done
	done
exit $status
