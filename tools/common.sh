# shellcheck shell=bash
# What the scripts in tools/ and .ci/run share. Source it; it prints only to stderr.

FLIT_ROOT=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")

# Each need is "Debian package=how to tell that it is there": a command, a statically linked one,
# a file or a pkg-config module.
BUILD_NEEDS=(
  bazel-bootstrap=command:bazel
  "g++=command:g++"
  pkg-config=command:pkg-config
  libabsl-dev=module:absl_statusor
  libbpf-dev=module:libbpf
  libc-ares-dev=module:libcares
  libcli11-dev=module:CLI11
  libdpdk-dev=module:libdpdk
  libibverbs-dev=module:libibverbs
  libisal-dev=module:libisal
  libmicrohttpd-dev=module:libmicrohttpd
  libpmem2-dev=module:libpmem2
  libssl-dev=module:libcrypto
  libutfcpp-dev=file:/usr/include/utf8.h
  libxxhash-dev=module:libxxhash
  ibverbs-providers=file:/etc/libibverbs.d/rxe.driver
  nlohmann-json3-dev=module:nlohmann_json
)
[[ $(uname -m) != x86_64 ]] || BUILD_NEEDS+=(libipsec-mb-dev=file:/usr/include/intel-ipsec-mb.h)
# Only for the programs that have typed services.
PROTOBUF_NEEDS=(
  libprotobuf-dev=module:protobuf
  libprotoc-dev=file:/usr/include/google/protobuf/compiler/plugin.h
  protobuf-compiler=command:protoc
)
# Only for flit-gateway.
GRPC_NEEDS=(libgrpc++-dev=module:grpc++)
# Only for tests/model.
MODEL_NEEDS=(gcc=command:gcc spin=command:spin)
TEST_NEEDS=(
  "${PROTOBUF_NEEDS[@]}"
  "${GRPC_NEEDS[@]}"
  "${MODEL_NEEDS[@]}"
  libgmock-dev=module:gmock
  libgtest-dev=module:gtest_main
  curl=command:curl
  gnuplot-nox=command:gnuplot
  iproute2=command:ip
  nftables=command:nft
  openmpi-bin=command:mpirun.openmpi
  openssl=command:openssl
  procps=command:sysctl
  python3-grpcio=file:/usr/lib/python3/dist-packages/grpc
  python3-protobuf=file:/usr/lib/python3/dist-packages/google/protobuf
  strace=command:strace
  tshark=command:tshark
  valgrind=command:valgrind
)
LINT_NEEDS=(
  clang-19=command:clang-19
  libclang-rt-19-dev=file:/usr/lib/llvm-19/lib/clang/19/include/fuzzer
  clang-format-19=command:clang-format-19
  clang-tidy-19=command:clang-tidy-19
  libclang-19-dev=file:/usr/lib/llvm-19/include/clang/AST/ASTConsumer.h
  flake8=file:/usr/bin/flake8
  lld-19=command:ld.lld-19
  llvm-19-dev=file:/usr/lib/llvm-19/include/llvm/ADT/StringRef.h
  shellcheck=command:shellcheck
)
# For tests/outside/run.
# shellcheck disable=SC2034
OUTSIDE_NEEDS=(
  cmake=command:cmake
  git=command:git
  make=command:make
  qemu-user=command:qemu-x86_64
)
VM_NEEDS=(
  busybox-static=static:busybox
  cpio=command:cpio
  ibverbs-providers=file:/etc/libibverbs.d/rxe.driver
  ethtool=command:ethtool
  iproute2=command:rdma
  kmod=command:depmod
  ndctl=command:ndctl
  perl-base=command:perl
  procps=command:pgrep
  qemu-system-x86=command:qemu-system-x86_64
  xz-utils=command:xz
  zstd=command:zstd
)

# Each program's package. Its target has the program's name.
declare -A PACKAGES=(
  ["example-blocks"]=apps/examples
  ["example-epoll"]=apps/examples
  ["example-proxy"]=apps/examples
  ["example-replicas"]=apps/examples
  ["example-shards"]=apps/examples
  ["example-typed"]=apps/examples/typed
  ["example-watch"]=apps/examples/watch
  ["flit-bench"]=apps/bench
  ["flit-cli"]=apps/shell
  ["flit-gateway"]=apps/gateway
  ["flit-masstree"]=apps/masstree/cli
  ["flit-pm"]=apps/pm/cli
  ["flit-raft"]=apps/raft/cli
  ["hello-client"]=apps/hello
  ["hello-server"]=apps/hello
)
# The job whose needs a program has, if that is not "build".
declare -A JOBS=(
  ["example-typed"]=protobuf
  ["example-watch"]=protobuf
  ["flit-bench"]=protobuf # Its api command measures typed calls.
  ["flit-cli"]=protobuf
  ["flit-gateway"]=grpc
)

# die STATUS MESSAGE
die() {
  echo "$(basename "$0"): $2" >&2
  exit "$1"
}

# step [--if-slow] LABEL COMMAND...: runs the command behind one line of progress, and shows its
# output only if it fails. On a terminal, the line counts seconds and Bazel's actions. With
# --if-slow, a command that succeeds within a few seconds shows nothing.
step() {
  local show_from=0 start=$SECONDS shown='' count='' detail='' status=0 line output job
  [[ $1 != --if-slow ]] || { show_from=3 && shift; }
  # The escapes keep a long line from wrapping, and erase the rest of the former one.
  local label=$1 redraw='\r\e[?7l%s\e[K\e[?7h'
  [[ -t 2 && ${TERM:-dumb} != dumb ]] || redraw=''
  exec {output}< <("${@:2}" 2>&1 </dev/null)
  job=$!
  while :; do
    if ((SECONDS - start >= show_from)); then
      [[ -n $redraw || -n $shown ]] || echo "$label"
      # shellcheck disable=SC2059
      printf "$redraw" "$label: $count$((SECONDS - start)) s"
      shown=yes
    fi
    if ! IFS= read -r -t 1 -u "$output" line; then
      # A status above 128 is the timeout. Any other is the end of the output.
      ((PIPESTATUS[0] > 128)) || break
      detail+=$line
    elif [[ $line =~ ^\[([0-9,]+)\ /\ ([0-9,]+)\] ]]; then
      count="${BASH_REMATCH[1]} of ${BASH_REMATCH[2]} actions, "
    elif [[ ! $line =~ ^(Loading|Analyzing): ]]; then
      [[ $line != "Another command"* ]] || count="waiting for another Bazel command, "
      detail+=$line$'\n'
    fi
  done
  exec {output}<&-
  wait "$job" || status=$?
  local result="done"
  ((status == 0)) || result=failed
  # shellcheck disable=SC2059
  [[ -z $shown || -z $redraw ]] || printf "$redraw\n" "$label: $result after $((SECONDS - start)) s"
  ((status == 0)) || printf '%s' "$detail${line:+$line$'\n'}"
  return $status
} >&2

is_present() {
  case $1 in
    command:*) PATH=$PATH:/usr/sbin:/sbin command -v "${1#*:}" >/dev/null ;;
    file:*) [[ -e ${1#*:} ]] ;;
    static:*) command -v "${1#*:}" >/dev/null && ! ldd "$(command -v "${1#*:}")" &>/dev/null ;;
    module:*) pkg-config --exists "${1#*:}" 2>/dev/null ;;
  esac
}

# Runs Bazel in the repository, wherever the caller is.
run_bazel() {
  (cd "$FLIT_ROOT" && bazel "$@")
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

apt_as_root() {
  as_root env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=300 "$@" </dev/null
}

# One unreachable source fails the update, though the others may have all that is needed.
update_package_lists() {
  apt_as_root update >&2 || true
}

update_and_install() {
  update_package_lists
  apt_as_root install --yes --no-install-recommends "$@"
}

# download_package PACKAGE: puts its .deb in the current directory.
download_package() {
  local download=(apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$1")
  "${download[@]}" || { update_package_lists && "${download[@]}"; }
}

install_packages() {
  if ! is_present command:apt-get; then
    die 1 "install this system's equivalents of these Debian packages, then try again: $*"
  elif ((EUID != 0)); then
    command -v sudo >/dev/null || die 1 "as root, run: apt-get install $*"
  fi
  # Any prompt for a password comes first, where the line of progress cannot overwrite it.
  as_root true || die 1 "as root, run: apt-get install $*"
  local names=$*
  (($# <= 3)) || names="$# Debian packages"
  step "Installing $names" update_and_install "$@" || die 1 "could not install $*"
  # A running Bazel server remembers which libraries were missing.
  run_bazel shutdown >/dev/null 2>&1 || true
}

# Debian 12 has promtool only in the package prometheus, which would start a server.
install_promtool() (
  if [[ $(apt-cache show promtool 2>/dev/null) == *Version:* ]]; then
    install_packages promtool
    exit
  elif ! is_present command:apt-get || { ((EUID != 0)) && ! command -v sudo >/dev/null; }; then
    die 1 "install promtool, from Prometheus, then try again"
  fi
  local unpacked
  unpacked=$(mktemp -d)
  trap 'rm -rf "$unpacked"' EXIT
  cd "$unpacked" || exit
  step "Installing promtool, alone, in /usr/local/bin" download_package prometheus &&
    dpkg-deb --extract ./*.deb . && as_root install usr/bin/promtool /usr/local/bin && exit
  die 1 "could not install promtool"
)

# require_needs NEED...: installs those that are missing. Each is written as in the lists above.
require_needs() {
  local need missing=()
  for need; do is_present "${need#*=}" || missing+=("${need%%=*}"); done
  ((${#missing[@]} == 0)) || install_packages "${missing[@]}"
}

# require build|protobuf|grpc|test|lint|vm: installs whatever that job lacks. Each of the first five
# includes those before it.
require() {
  local needs=("${BUILD_NEEDS[@]}")
  [[ $1 != protobuf ]] || needs+=("${PROTOBUF_NEEDS[@]}")
  [[ $1 != grpc ]] || needs+=("${PROTOBUF_NEEDS[@]}" "${GRPC_NEEDS[@]}")
  [[ $1 != test && $1 != lint ]] || needs+=("${TEST_NEEDS[@]}")
  [[ $1 != lint ]] || needs+=("${LINT_NEEDS[@]}")
  [[ $1 != vm ]] || needs=("${VM_NEEDS[@]}")
  require_needs "${needs[@]}"
  [[ $1 != test && $1 != lint ]] || is_present command:promtool || install_promtool || exit
}

# require_from_conda NAME FILE PACKAGE: installs conda-forge's package in ~/.cache/flit/NAME, unless
# the file is there.
require_from_conda() {
  local prefix=$HOME/.cache/flit/$1
  [[ ! -e $prefix/$2 ]] || return 0
  is_present command:micromamba || die 1 "install micromamba, or $3 in $prefix, then try again"
  step "Installing conda-forge's $1 in $prefix" micromamba create --yes --prefix "$prefix" \
    --override-channels --channel conda-forge "$3" || die 1 "could not install $1"
}

is_program() {
  [[ -n $1 && -n ${PACKAGES[$1]:-} ]]
}

# build_target //PACKAGE:NAME: builds it optimised, and prints the path of the file of that name.
build_target() {
  local path=${1#/}
  step --if-slow "Building ${1#*:}" run_bazel build --ui_event_filters=-info --show_result=0 \
    --curses=no --color=no "$1" || die 1 "could not build ${1#*:}"
  # The bazel-bin link will not do, since it follows whichever configuration was built last.
  echo "$(run_bazel info bazel-bin 2>/dev/null </dev/null)${path/://}"
}

# build_program PROGRAM: installs what it needs, builds it, and prints its path.
build_program() {
  require "${JOBS[$1]:-build}"
  build_target "//${PACKAGES[$1]}:$1"
}
