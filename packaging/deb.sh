#!/usr/bin/env bash
# Builds the Debian package of a binary, in FOLDER.
#
#   packaging/deb.sh BINARY FOLDER
set -euo pipefail
binary=$(realpath "$1")
mkdir -p "$2"
folder=$(realpath "$2")
project=$(realpath "$(dirname "$0")/..")
version=$("$binary" --version | cut -d ' ' -f 2)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
root=$work/debian/canaryd
umask 022

# MODE SOURCE DESTINATION
add() {
  install -D -m "$1" "$2" "$root/$3"
}

cd "$project"
add 755 "$binary" usr/bin/canaryd
add 644 packaging/canaryd.service lib/systemd/system/canaryd.service
add 644 packaging/canaryd.sysusers usr/lib/sysusers.d/canaryd.conf
add 600 packaging/canaryd.default etc/default/canaryd
add 644 packaging/debian/copyright usr/share/doc/canaryd/copyright
for file in README.md docs/* checks/* dashboards/*.* chart/values.yaml; do
  add 644 "$file" "usr/share/doc/canaryd/$file"
done
ln -s copyright "$root/usr/share/doc/canaryd/LICENSE"
"$binary" completions bash | add 644 /dev/stdin usr/share/bash-completion/completions/canaryd
mkdir "$root/etc/canaryd"

for script in postinst prerm postrm; do
  add 755 "packaging/debian/$script" "DEBIAN/$script"
done
echo /etc/default/canaryd >"$root/DEBIAN/conffiles"
cp packaging/debian/control "$work/debian/"

# dpkg's tools work out the libraries, the size and the architecture. They read the version from a
# changelog, in which a prerelease must have a tilde to sort before its release.
cd "$work"
printf 'canaryd (%s) stable; urgency=medium\n\n  * Release.\n\n -- %s  %s\n' "${version/-/\~}" \
  "$(sed -n 's/^Maintainer: //p' debian/control)" "$(date --rfc-email)" >debian/changelog
gzip -9 --no-name <debian/changelog | add 644 /dev/stdin usr/share/doc/canaryd/changelog.gz
dpkg-shlibdeps "$root/usr/bin/canaryd"
dpkg-gencontrol -P"$root"
dpkg-deb --root-owner-group --build "$root" "$folder"
