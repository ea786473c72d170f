#!/usr/bin/env bash
# run.sh [SECONDS]: runs the three fuzzers at once, starting from the recorded conversations.
set -euo pipefail
cd "$(dirname "$0")"
seconds=${1:-600}
fuzzers=(frame message set)

# Naming the target keeps the instrumentation out of build scripts and macros.
host=$(rustc --print host-tuple)
flags=-Cpasses=sancov-module
for option in level=4 inline-8bit-counters pc-table trace-compares; do
  flags+=" -Cllvm-args=-sanitizer-coverage-$option"
done
RUSTFLAGS=$flags cargo build --release --target "$host"

mkdir -p "${fuzzers[@]/#/target/corpus/}"
seed() { basenc --base16 --decode <<<"${2^^}" >"target/corpus/$1/seed$seeds"; }
seeds=0
while read -r _ hex; do
  seeds=$((seeds + 1))
  seed frame "$hex"
  case ${hex:0:4} in
    0002) seed message "${hex:48}" ;;
    0005) seed set "${hex:72}" ;;
  esac
done < <(cat ../profiler-daemon/tests/ldms/transcripts/*.hex)

running=()
for fuzzer in "${fuzzers[@]}"; do
  nice -n 15 "target/$host/release/$fuzzer" -max_total_time="$seconds" -timeout=25 \
    -artifact_prefix="target/$fuzzer-" "target/corpus/$fuzzer" 2>"target/$fuzzer.log" &
  running+=($!)
done
status=0
for index in "${!fuzzers[@]}"; do
  wait "${running[index]}" || status=1
  echo "${fuzzers[index]}: $(tail -n 1 "target/${fuzzers[index]}.log")"
done
exit "$status"
