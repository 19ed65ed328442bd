#!/bin/sh
# Makes format1.zip. Give it the hyrax of a release whose data directories are in format 1.
set -eu
hyrax=$(realpath "$1") out=$(realpath "$(dirname "$0")")/format1.zip work=$(mktemp -d)
cd "$work"
echo kept > note
for cluster in one several; do
	export HYRAX_DATA=$work/$cluster
	if [ $cluster = one ]; then
		"$hyrax" up --detach --port all=0
		"$hyrax" fs -put note /tmp
		"$hyrax" admin backup backups
	else
		"$hyrax" up --detach --port all=0 --nodes 4
		"$hyrax" admin remove --force 127.0.0.1
		sleep 2
		"$hyrax" fs -put note /tmp
	fi
	"$hyrax" down
done
rm -r several/1
find one several \( -name 'hyrax.*' -o -name reserve -o -name scratch \) -prune -exec rm -r {} +
python3 -m zipfile -c "$out" one several backups
rm -r "$work"
