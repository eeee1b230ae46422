# shellcheck shell=bash
# UCX, over TCP or shared memory, as a peer of calls.sh, through its own ucx_perftest.
# shellcheck disable=SC2154  # calls.sh sets cpus, seconds and device.

prepare_ucx() {
  require_needs ucx-utils=command:ucx_perftest iproute2=command:ip
  unshare --user --map-root-user --net true || die 1 "UCX needs user and network namespaces"
  echo "UCX $(ucx_version ucx_info): the best in each round of active and tagged messages. Only" \
    "round trips have replies; the rest are streamed one way"
}

ucx_version() { "$1" -v | grep -om1 '[0-9]\+\.[0-9.]\+'; }

# A second build of UCX, such as conda-forge's.
prepare_newer-ucx() { echo "newer-UCX is $(ucx_version "$NEWER_UCX/bin/ucx_info"), in $NEWER_UCX"; }
measure_newer-ucx() { PATH=$NEWER_UCX/bin:$PATH measure_ucx "$@"; }

# run_ucx_pair SERVER_CPU CLIENT_CPU FLAG...: prints ucx_perftest's last line of figures, without
# the spaces that pad them.
run_ucx_pair() {
  export UCX_NET_DEVICES=lo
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
  local figures transports=tcp
  [[ $device != shm ]] || transports=posix,cma,self
  figures=$(UCX_TLS=$transports unshare --user --map-root-user --net \
    bash -c "$(declare -f run_ucx_pair)"'; run_ucx_pair "$@"' - "${cpus[0]}" "${cpus[1]}" "$@")
  [[ $figures =~ ^[0-9]+, ]] || die 1 "ucx_perftest $* failed: $figures"
  echo "$figures"
}

# measure_ucx REQUEST REPLY WINDOW: prints a report for each of its tests, if any does that work.
# Its columns are iterations, three times (a median, of half a round trip, first), two of MiB/s and
# two of messages a second.
measure_ucx() {
  local test scale=1
  [[ $device != shm ]] || scale=20
  if (($1 == $2 && $3 == 1)); then
    for test in ucp_am_lat tag_lat; do
      try_ucx -t $test -s "$1" -n $((seconds * 50000 * scale)) -w 5000 |
        jq --raw-input 'split(",") | {p50_us: (2 * (.[1] | tonumber))}'
    done
  elif (($1 == $2 && scale > 1)); then
    for test in ucp_am_bw tag_bw; do
      try_ucx -t $test -s "$1" -n $((seconds * 5000000)) -w 50000 |
        jq --raw-input 'split(",") | {calls_per_s: (.[7] | tonumber)}'
    done
  elif (($1 != $2)); then
    for test in ucp_am_bw tag_bw; do
      try_ucx -t $test -s $(($1 + $2)) -n $((seconds * 300)) -w 20 |
        jq --raw-input 'split(",") | {gbps: ((.[5] | tonumber) * 1048576 * 8e-9)}'
    done
  fi
}
