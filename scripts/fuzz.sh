#!/usr/bin/env bash
# Runs the fuzz targets with libFuzzer, on stable Rust. What they find and learn stays in the build folder.
#
# Usage: fuzz.sh SECONDS [packets] [sql]    (default: both, one after the other)
set -euo pipefail

# Cargo calls this script for the workspace's own crates, so only those are instrumented.
if [[ -n ${FAIRGATE_INSTRUMENT-} ]]; then
    [[ " $* " == *" --crate-name fairgate"* || " $* " == *" --crate-name fuzz_"* ]] || exec "$@"
    exec "$@" -Copt-level=1 -Cpasses=sancov-module -Cllvm-args=-sanitizer-coverage-level=3 \
        -Cllvm-args=-sanitizer-coverage-inline-8bit-counters -Cllvm-args=-sanitizer-coverage-pc-table \
        -Cllvm-args=-sanitizer-coverage-trace-compares
fi

seconds=${1:?usage: ${0##*/} SECONDS [packets] [sql]}
shift
(($#)) || set -- packets sql
script=$(realpath "$0")
cd "$(dirname "$script")/.."
target=${CARGO_TARGET_DIR:-target}
FAIRGATE_INSTRUMENT=1 RUSTC_WORKSPACE_WRAPPER=$script \
    cargo build --workspace --features fairgate-fuzz/engine --bin fuzz-packets --bin fuzz-sql
for name; do
    corpus=$target/fuzz/$name
    mkdir -p "$corpus"
    "$target/debug/fuzz-$name" "$corpus" -artifact_prefix="$corpus-" -dict=fuzz/sql.dict -max_len=512 -timeout=10 \
        -max_total_time="$seconds" -verbosity=0 -print_final_stats=1 2>&1 | grep -v ' # Uses: '
done
