#!/bin/sh
# Packs the programs in DIST/build/OS_ARCH into archives, debs and rpms in DIST, and
# the Helm chart beside them. `make dist` builds the programs and then runs this.
# It needs GNU tar and sha256sum.
#
#   scripts/dist.sh DIST VERSION NFPM HOST_PLATFORM PLATFORM...
set -eu
umask 022
cd "$(dirname "$0")/.."
checkout=$PWD dist=$(cd "$1" && pwd) version=${2#v} nfpm=$checkout/$3 host=$4
shift 4

# Every file gets the last commit's time, so that a rebuild gives the same bytes.
# A source archive has no commits, but its files have that time.
SOURCE_DATE_EPOCH=${SOURCE_DATE_EPOCH:-$(git log -1 --format=%ct 2>/dev/null || date -r go.mod +%s)}
# dpkg and rpm want a digit first and no hyphen, and sort ~ before the release.
PACKAGE_VERSION=$(echo "$version" | sed -e '/^[0-9][0-9]*\./!s/^/0~/' -e 's/-rc/~rc/' -e 's/-/+/g')
export SOURCE_DATE_EPOCH PACKAGE_VERSION
# helm wants a semantic version.
chart_version=$(echo "$version" | sed -E '/^[0-9]+\.[0-9]+\.[0-9]+/!s/^/0.0.0-git-/')

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
rm -f "$dist"/credd_* "$dist"/credd-*.tgz "$dist/SHA256SUMS"

# archive FILE FOLDER packs a folder of the stage, with nothing of this machine in it.
archive() {
	tar --create --gzip --file "$dist/$1" --directory "$stage" --sort=name \
		--owner=0 --group=0 --numeric-owner --mode=u+w,go-w,a+rX --mtime="@$SOURCE_DATE_EPOCH" "$2"
}

# A chart is such an archive, so packing one needs no helm.
cp -R packaging/helm/credd "$stage"
sed -e "s/^version:.*/version: $chart_version/" -e "s/^appVersion:.*/appVersion: \"$version\"/" \
	-e '/^#/d' packaging/helm/credd/Chart.yaml >"$stage/credd/Chart.yaml"
archive "credd-$chart_version.tgz" credd

for platform; do
	name=credd_${version}_$platform
	mkdir -p "$stage/$name/bin" "$stage/$name/completions"
	cd "$stage/$name"
	install -m 0755 "$dist/build/$platform"/* bin
	ln -s tofu-credentials-vault bin/terraform-credentials-vault
	install -m 0644 "$checkout/LICENSE" .
	"$dist/build/$host/credd" completion bash >completions/credd.bash
	"$dist/build/$host/credd" completion zsh >completions/_credd
	"$dist/build/$host/credd" completion fish >completions/credd.fish

	case $platform in
	darwin_*) install -m 0644 "$checkout/packaging/launchd/credd.plist" . ;;
	linux_*)
		install -m 0644 "$checkout/packaging/systemd/credd.service" .
		for format in deb rpm; do
			ARCH=${platform#linux_} "$nfpm" package --config "$checkout/packaging/nfpm.yaml" --target "$dist/$name.$format" >/dev/null
		done
		;;
	esac
	archive "$name.tar.gz" "$name"
done

cd "$dist"
sha256sum credd_* credd-*.tgz >SHA256SUMS
cat SHA256SUMS
