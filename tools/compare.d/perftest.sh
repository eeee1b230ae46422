# shellcheck shell=bash
# Goodput of 8 MiB transfers on Soft-RoCE: perftest beside flit-bench, in turns, in one guest. Each
# has a CPU for its server and another for its client.

usage="usage: tools/compare perftest [OPTIONS]
  --rounds COUNT   5
  --mtu BYTES      of the guest's link; 1500"

SIZE=$((8 << 20))
COUNT=12
TARGET_RATIO=0.8

# run_perftest PROGRAM PORT: prints a report like flit-bench's.
run_perftest() {
  local flags=(--ib-dev rxe0 --gid-index 1 --port "$2" --size "$SIZE" --iters "$COUNT" --CPU-freq
    --report_gbits --output bandwidth)
  taskset --cpu-list 0 "$1" "${flags[@]}" &>/dev/null &
  local server=$! gbps
  until ss --listening --tcp --numeric | grep -q ":$2 "; do
    kill -0 $server || die 1 "$1 did not start"
    sleep 0.05
  done
  gbps=$(taskset --cpu-list 1 "$1" "${flags[@]}" 10.9.0.1 2>/dev/null | tail -n 1)
  wait $server
  jq --null-input --compact-output --argjson gbps "$gbps" '{gbps: $gbps}'
}

# measure_in_guest FLIT_BENCH ROUNDS
measure_in_guest() {
  local pair program direction round theirs messages handles port=18515
  for pair in ib_write_bw:request ib_read_bw:response; do
    program=${pair%:*} direction=${pair#*:} theirs=() messages=() handles=()
    local bench=("$1" bandwidth --transport verbs --direction "$direction" --size "$SIZE"
      --count "$COUNT" --json)
    for ((round = 0; round < $2; ++round)); do
      theirs+=("$(run_perftest "$program" $((port++)))")
      messages+=("$("${bench[@]}")")
      handles+=("$("${bench[@]}" --bulk)")
    done
    print_row "$program" "${theirs[@]}"
    echo
    print_row "flit-bench, $direction" "${messages[@]}"
    print_ratio "$(median_of gbps "${messages[@]}")" "$(median_of gbps "${theirs[@]}")" $TARGET_RATIO
    print_row "flit-bench, $direction, --bulk" "${handles[@]}"
    print_ratio "$(median_of gbps "${handles[@]}")" "$(median_of gbps "${theirs[@]}")" $TARGET_RATIO
  done
}

# print_row SYSTEM REPORT...: the median and the range, without a line end.
print_row() {
  # shellcheck disable=SC2046,SC2183
  LC_ALL=C printf '%-30s %.3f Gb/s (%.3f to %.3f)  ' "$1" "$(median_of gbps "${@:2}")" \
    $(printf '%s\n' "${@:2}" | jq --slurp 'map(.gbps) | min, max')
}

compare() {
  local rounds=5 mtu=1500 flit
  if [[ ${1:-} == --inside ]]; then
    measure_in_guest "$2" "$3"
    return
  fi
  read_options "rounds mtu" "$@"
  [[ "$rounds $mtu" =~ ^$NUMBER\ $NUMBER$ ]] || die 2 "$usage"
  require_needs jq=command:jq perftest=command:ib_write_bw
  flit=$(build_program flit-bench)
  echo "$COUNT transfers of 8 MiB; the median of $rounds rounds, on an emulated device"
  "$FLIT_ROOT/tools/vm" --mtu "$mtu" --time-limit $((rounds * 180)) \
    "$FLIT_ROOT/tools/compare" perftest --inside "$flit" "$rounds"
}
