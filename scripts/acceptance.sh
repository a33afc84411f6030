#!/usr/bin/env bash
# Runs a folder's acceptance scripts through a fresh gateway and server.
#
# Usage: acceptance.sh FOLDER [wordpress] [drivers] [mariadb-suite]    (default: all three)
set -euo pipefail

if [[ ! -d ${1-} ]]; then
    echo "usage: ${0##*/} FOLDER [wordpress] [drivers] [mariadb-suite]" >&2
    exit 2
fi
folder=$(realpath "$1")
shift
(($#)) || set -- wordpress drivers mariadb-suite
set -- "${@%.sh}"

cd "$(dirname "$0")/.."
scripts/install.sh run "$@"
cargo build --workspace
exec "${CARGO_TARGET_DIR:-target}/debug/acceptance" "$folder" "$@"
