# shellcheck shell=bash
# Flit's headline figures, beside the bare device and other RPC systems. In each round every system
# takes a turn at every row, with a core for its server and another for its client.
# shellcheck source=tools/compare.d/grpc.sh
source "$FLIT_ROOT/tools/compare.d/grpc.sh"
# shellcheck source=tools/compare.d/ucx.sh
source "$FLIT_ROOT/tools/compare.d/ucx.sh"

NEWER_UCX=${FLIT_NEWER_UCX:-${XDG_CACHE_HOME:-$HOME/.cache}/flit/peers/ucx}
usage="usage: tools/compare all|grpc|ucx|shm|streams [OPTIONS]
  --rounds COUNT        5
  --seconds COUNT       of each measurement; 1
  --memif-peer PROGRAM  another system to run beside Flit on memif. It is given the words
                        REQUEST_BYTES REPLY_BYTES WINDOW SESSIONS SECONDS, and prints a JSON object
                        with p50_us, calls_per_s and gbps
A second build of UCX is measured too, if it is in $NEWER_UCX, or where \$FLIT_NEWER_UCX says."

LARGE=$((8 << 20))
# Name | key | a peer's REQUEST REPLY WINDOW SESSIONS | flit-bench's words.
ROWS=(
  "32 B round trip|p50_us|32 32 1 1|latency"
  "32 B, 64 in flight|calls_per_s|32 32 64 1|rate"
  "8 MiB requests|gbps|$LARGE 0 1 1|bandwidth"
  "8 MiB replies|gbps|0 $LARGE 1 1|bandwidth --direction response"
)
MEMIF_ROWS=(
  "${ROWS[@]}"
  "32 B, 1 on each of 64 sessions|calls_per_s|32 32 64 64|rate --sessions 64"
  "8 MiB requests, 1 KB packets|gbps|$LARGE 0 1 1|bandwidth --mtu 1100"
  "8 MiB replies, 1 KB packets|gbps|0 $LARGE 1 1|bandwidth --direction response --mtu 1100"
)
STREAM_ROWS=(
  "a stream of 32 B requests|messages_per_s|32 0|--size 32"
  "a stream of 32 B replies|messages_per_s|0 32|--size 32 --direction response"
  "a stream of 1 MiB requests|gbps|$((1 << 20)) 0|--size 1MiB"
  "a stream of 1 MiB replies|gbps|0 $((1 << 20))|--size 1MiB --direction response"
)

# measure_stream_row DEVICE ROW: as measure_row, beside gRPC alone.
measure_stream_row() {
  local device=$1 name key work words
  IFS='|' read -r name key work words <<<"$2"
  read -ra work <<<"$work"
  read -ra words <<<"$words"
  taskset --cpu-list "${cpus[0]},${cpus[1]}" "$flit" stream "${words[@]}" --transport "${1,,}" \
    --duration $((2 * seconds))s --json >"$DISK/flit"
  measure_grpc_stream "${work[@]}" >"$DISK/gRPC"
  jq --compact-output --arg row "$1, $name: $key" --arg key "$key" --null-input \
    --from-file "$FLIT_ROOT/tools/compare.d/calls_round.jq" --slurpfile flit "$DISK/flit" \
    --slurpfile gRPC "$DISK/gRPC" >>"$DISK/figures"
}

# measure_row DEVICE ROW: adds a line to $DISK/figures for each thing that it measures.
measure_row() {
  local device=$1 name key work words peer transport=${1,,}
  IFS='|' read -r name key work words <<<"$2"
  read -ra work <<<"$work"
  read -ra words <<<"$words"
  local filter=(jq --compact-output --arg row "$1, $name: $key" --arg key "$key"
    --from-file "$FLIT_ROOT/tools/compare.d/calls_round.jq" --null-input)
  [[ $1 != memif ]] || transport=dpdk
  # Half or more of the time is the floor's.
  taskset --cpu-list "${cpus[0]},${cpus[1]}" "$flit" "${words[@]}" --transport "$transport" --floor \
    --duration $((2 * seconds))s --json >"$DISK/flit"
  filter+=(--slurpfile flit "$DISK/flit")
  if [[ $1 != memif ]]; then
    for peer in "${peers[@]}"; do
      "measure_${peer,,}" "${work[@]:0:3}" >"$DISK/$peer"
      filter+=(--slurpfile "$peer" "$DISK/$peer")
    done
  elif [[ -n $memif_peer ]]; then
    "$memif_peer" "${work[@]}" "$seconds" >"$DISK/peer"
    filter+=(--slurpfile peer "$DISK/peer")
  fi
  "${filter[@]}" >>"$DISK/figures"
}

run_rounds() {
  local round row
  for ((round = 1; round <= rounds; ++round)); do
    echo "Round $round of $rounds" >&2
    if [[ $1 == all || $1 == grpc || $1 == streams ]]; then
      for row in "${STREAM_ROWS[@]}"; do measure_stream_row shm "$row"; done
      for row in "${STREAM_ROWS[@]}"; do measure_stream_row UDP "$row"; done
    fi
    [[ $1 != streams ]] || continue
    if [[ $1 == all || -n $memif_peer ]]; then
      for row in "${MEMIF_ROWS[@]}"; do measure_row memif "$row"; done
    fi
    for row in "${ROWS[@]}"; do measure_row shm "$row"; done
    if [[ $1 != shm ]]; then
      for row in "${ROWS[@]}"; do measure_row UDP "$row"; done
    fi
  done
  jq --slurp --raw-output --from-file "$FLIT_ROOT/tools/compare.d/calls_summary.jq" "$DISK/figures"
}

# compare_calls all|grpc|ucx|shm|streams [OPTIONS]
compare_calls() {
  local which=$1 rounds=5 seconds=1 memif_peer='' peers=() peer cpus flit
  read_options "rounds seconds memif-peer" "${@:2}"
  [[ -z $memif_peer ]] || command -v -- "$memif_peer" >/dev/null || die 2 "cannot run '$memif_peer'"
  [[ "$rounds $seconds" =~ ^$NUMBER\ $NUMBER$ ]] || die 2 "$usage"
  [[ $which == ucx ]] || peers+=(gRPC)
  [[ $which == grpc || $which == streams ]] || peers+=(UCX)
  [[ $which == grpc || $which == streams || ! -x $NEWER_UCX/bin/ucx_perftest ]] || peers+=(newer-UCX)
  mapfile -t cpus < <(one_cpu_a_core)
  ((${#cpus[@]} >= 2)) || die 1 "this needs two cores"
  use_disk /var/tmp

  require_needs jq=command:jq
  flit=$(build_program flit-bench)
  "$flit" --version
  for peer in "${peers[@]}"; do "prepare_${peer,,}"; done
  echo "Medians of $rounds rounds, with their ranges. memif is DPDK's shared memory, and UDP is loopback."
  run_rounds "$which"
}
