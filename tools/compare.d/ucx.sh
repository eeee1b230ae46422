# shellcheck shell=bash
# UCX over TCP as a peer of calls.sh, through its own ucx_perftest.
# shellcheck disable=SC2154  # calls.sh sets cpus and seconds.

prepare_ucx() {
  require_needs ucx-utils=command:ucx_perftest iproute2=command:ip
  unshare --user --map-root-user --net true || die 1 "UCX needs user and network namespaces"
  echo "UCX $(ucx_info -v | grep -om1 '[0-9]\+\.[0-9.]\+') over TCP: the best in each round of" \
    "active and tagged messages; large ones are streamed, with no reply"
}

# run_ucx_pair SERVER_CPU CLIENT_CPU FLAG...: prints ucx_perftest's last line of figures, without
# the spaces that pad them.
run_ucx_pair() {
  export UCX_TLS=tcp UCX_NET_DEVICES=lo
  ip link set lo up
  taskset --cpu-list "$1" timeout 300 ucx_perftest &>/dev/null &
  local server=$!
  until [[ -n $(ss --listening --tcp --no-header) ]]; do
    kill -0 $server || return
    sleep 0.02
  done
  taskset --cpu-list "$2" timeout 300 ucx_perftest 127.0.0.1 -f -v "${@:3}" | tail -n 1 | tr -d ' '
  kill $server 2>/dev/null
  wait
}

# Its server listens on every address, so the pair gets a network of its own.
try_ucx() {
  local figures
  figures=$(unshare --user --map-root-user --net \
    bash -c "$(declare -f run_ucx_pair)"'; run_ucx_pair "$@"' - "${cpus[0]}" "${cpus[1]}" "$@")
  [[ $figures =~ ^[0-9]+, ]] || die 1 "ucx_perftest $* failed: $figures"
  echo "$figures"
}

# measure_ucx REQUEST REPLY WINDOW: prints a report for each of its tests, if any does that work.
# Its columns are iterations, three times (a median, of half a round trip, first) and two of MiB/s.
measure_ucx() {
  local test
  if (($1 == $2 && $3 == 1)); then
    for test in ucp_am_lat tag_lat; do
      try_ucx -t $test -s "$1" -n $((seconds * 50000)) -w 5000 |
        jq --raw-input 'split(",") | {p50_us: (2 * (.[1] | tonumber))}'
    done
  elif (($1 != $2)); then
    for test in ucp_am_bw tag_bw; do
      try_ucx -t $test -s $(($1 + $2)) -n $((seconds * 300)) -w 20 |
        jq --raw-input 'split(",") | {gbps: ((.[5] | tonumber) * 1048576 * 8e-9)}'
    done
  fi
}
