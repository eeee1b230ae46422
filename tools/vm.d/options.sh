# shellcheck shell=bash disable=SC2034
# The command line of tools/vm.

readonly USAGE="usage: tools/vm [OPTIONS] COMMAND [ARGS...]

Runs COMMAND as root in a QEMU guest, in this directory, and passes on its output and exit status.
The guest sees this machine's files; what it writes is discarded. It has no outside network, and
has the Soft-RoCE device rxe0 on eth0, at 10.9.0.1. A program that tools/run knows is built first.

  --peer 'SCRIPT'        run a shell command in a second guest, at 10.9.0.2, until COMMAND ends
  --loss PERCENT         drop packets between the two guests, both ways
  --mtu BYTES            of eth0 (1500)
  --nvdimm FILE          persistent memory at /dev/dax0.0, in the second guest if there is one;
                         a missing FILE is created
  --nics virtio|e1000    two PCI NICs on one hub, 0000:00:10.0 and 0000:00:11.0, and hugepages
  --nic-driver DRIVER    vfio-pci (the default for virtio), uio_pci_generic (for e1000) or none
  --share DIRECTORY      let the guests write to a directory; may be repeated
  --env NAME[=VALUE]     set or pass on a variable; may be repeated
                         (CI, GTEST_* and the sanitizers' options are always passed on)
  --cpus COUNT           of each guest (2)
  --memory MIB           of each guest (2048)
  --time-limit SECONDS   then stop with status 124 (600)
  --accelerator kvm|tcg  by default \$FLIT_VM_ACCELERATOR, or else KVM if it works
  --prepare              only install what is missing and fetch the kernel

In a guest, \"cable out\" and \"cable in\" cut and restore the link to the peer, or the first NIC's.
Status 125 means that a guest could not start, or crashed.
Example: tools/vm flit-bench latency --transport verbs"

command=() environment=() shares=()
peer="" loss="" nvdimm="" nics="" nic_driver="" prepare=""
mtu=1500 cpus=2 memory=2048 time_limit=600
accelerator=${FLIT_VM_ACCELERATOR:-}

misuse() {
  die 2 "$1; see tools/vm --help"
}

# check_number OPTION VALUE LEAST MOST
check_number() {
  if [[ ! $2 =~ ^[1-9][0-9]{0,8}$ ]] || (($2 < $3 || $2 > $4)); then
    misuse "$1 takes a whole number from $3 to $4, not \"$2\""
  fi
}

add_variable() {
  [[ $1 =~ ^[A-Za-z_][A-Za-z0-9_]*(=|$) ]] || misuse "--env takes NAME or NAME=VALUE, not \"$1\""
  if [[ $1 == *=* ]]; then
    environment+=("$1")
  elif printenv "$1" >/dev/null; then
    environment+=("$1=${!1}")
  fi
}

add_share() {
  [[ -d $1 ]] || misuse "--share takes a directory, and \"$1\" is none"
  shares+=("$(realpath -- "$1")")
  [[ ${shares[-1]} != / ]] || misuse "--share cannot take the root directory"
}

set_option() {
  case $1 in
    --peer) peer=$2 ;;
    --loss) loss=$2 ;;
    --mtu) mtu=$2 ;;
    --nvdimm) nvdimm=$2 ;;
    --nics) nics=$2 ;;
    --nic-driver) nic_driver=$2 ;;
    --share) add_share "$2" ;;
    --env) add_variable "$2" ;;
    --cpus) cpus=$2 ;;
    --memory) memory=$2 ;;
    --time-limit) time_limit=$2 ;;
    --accelerator) accelerator=$2 ;;
    *) misuse "unknown option $1" ;;
  esac
  [[ -n $2 ]] || misuse "$1 needs a value"
}

check_options() {
  [[ ${#command[@]} != 0 || -n $prepare ]] || misuse "no command"
  check_number --mtu "$mtu" 576 65000
  check_number --cpus "$cpus" 1 64
  check_number --memory "$memory" 256 262144
  check_number --time-limit "$time_limit" 1 999999999
  [[ $accelerator =~ ^(kvm|tcg|)$ ]] || misuse "the accelerator is kvm or tcg, not \"$accelerator\""
  [[ $loss =~ ^(100|[0-9]{1,2}(\.[0-9]+)?|)$ ]] || misuse "--loss takes 0 to 100, not \"$loss\""
  [[ -z $loss || -n $peer ]] || misuse "--loss needs --peer, since nothing is lost within a guest"
  [[ $nics =~ ^(virtio|e1000|)$ ]] || misuse "--nics takes virtio or e1000, not \"$nics\""
  [[ $nic_driver =~ ^(vfio-pci|uio_pci_generic|none|)$ ]] ||
    misuse "--nic-driver takes vfio-pci, uio_pci_generic or none, not \"$nic_driver\""
  [[ -z $nic_driver || -n $nics ]] || misuse "--nic-driver needs --nics"
  [[ -z $nics ]] || ((memory >= 1024)) || misuse "--nics needs --memory 1024 or more"
  [[ $nics != virtio ]] || nic_driver=${nic_driver:-vfio-pci}
  [[ $nics != e1000 ]] || nic_driver=${nic_driver:-uio_pci_generic}
}

prepare_nvdimm() {
  [[ -e $nvdimm ]] || truncate --size=128M -- "$nvdimm" || misuse "cannot create \"$nvdimm\""
  nvdimm=$(realpath -- "$nvdimm")
  nvdimm_bytes=$(stat --format=%s "$nvdimm")
  if [[ ! -f $nvdimm ]] || ((nvdimm_bytes < 32 << 20 || nvdimm_bytes % (16 << 20) != 0)); then
    misuse "--nvdimm takes a file of 32 MiB or more, in multiples of 16 MiB"
  fi
}

parse_options() {
  local name
  for name in CI "${!GTEST_@}" {A,L,T,UB}SAN_OPTIONS; do add_variable "$name"; done
  while [[ ${1:-} == -* ]]; do
    case $1 in
      -h | --help) echo "$USAGE" && exit 0 ;;
      --) shift && break ;;
      --prepare) prepare=yes ;;
      --*=*) set_option "${1%%=*}" "${1#*=}" ;;
      *) set_option "$1" "${2:-}" && shift ;;
    esac
    shift
  done
  command=("$@")
  check_options
  [[ -z $nvdimm ]] || prepare_nvdimm
}
