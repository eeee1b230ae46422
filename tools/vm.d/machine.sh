# shellcheck shell=bash disable=SC2154
# The virtual hardware: QEMU's arguments for the options in options.sh.

readonly BARE_MACHINE=(-nodefaults -no-user-config -nic none -display none -no-reboot)

# Under some hypervisors /dev/kvm opens, but a guest hangs or crawls. With no root file system the
# kernel panics at the end of its boot, which working KVM reaches in about a second.
kvm_works() {
  [[ -r /dev/kvm && -w /dev/kvm ]] || return 1
  local console
  console=$(timeout --foreground --signal=KILL 5 qemu-system-x86_64 "${BARE_MACHINE[@]}" -accel kvm \
    -machine q35 -cpu host -smp 2 -m 256 -serial stdio -kernel "$kernel/vmlinux" \
    -append "console=ttyS0 quiet panic=-1" </dev/null 2>&1) || return 1
  [[ $console == *"Unable to mount root"* ]]
}

# The verdict holds until this machine restarts.
choose_accelerator() {
  local verdict=$kernel.accelerator boot known_boot=""
  boot=$(</proc/sys/kernel/random/boot_id)
  [[ ! -s $verdict ]] || read -r known_boot accelerator <"$verdict"
  if [[ $known_boot != "$boot" ]]; then
    accelerator=tcg
    ! kvm_works || accelerator=kvm
    { echo "$boot $accelerator" >"$verdict"; } 2>/dev/null || true
  fi
  [[ -r /dev/kvm && -w /dev/kvm ]] || accelerator=tcg
}

# export_directory TAG PATH [OPTIONS]. QEMU reads a doubled comma as a comma.
export_directory() {
  arguments+=(-fsdev "local,id=$1,path=${2//,/,,},security_model=none,multidevs=remap${3:-}"
    -device "virtio-9p-pci,fsdev=$1,mount_tag=$1")
}

add_link() {
  local server=off
  [[ $1 != 1 ]] || server=on
  arguments+=(-netdev "stream,id=link,server=$server,addr.type=unix,addr.path=$job/link"
    -device "virtio-net-pci,id=eth0,netdev=link,mac=52:54:00:09:00:0$1,rx_queue_size=1024,romfile=")
}

add_nvdimm() {
  arguments+=(-machine nvdimm=on -m "slots=1,maxmem=$((memory + (nvdimm_bytes >> 20) + 1024))M"
    -object "memory-backend-file,id=pmem,share=on,mem-path=${nvdimm//,/,,},size=$nvdimm_bytes,align=2M"
    -device "nvdimm,memdev=pmem")
}

add_nics() {
  local model=e1000 nic
  [[ $nics != virtio ]] || model=virtio-net-pci,disable-legacy=on,rx_queue_size=1024
  if [[ $nic_driver != uio_pci_generic ]]; then
    arguments+=(-machine kernel-irqchip=split -device "intel-iommu,intremap=on,aw-bits=48")
    boot_options+=" intel_iommu=on iommu=pt"
    [[ $nics != virtio ]] || model+=,iommu_platform=on
  fi
  for nic in 0 1; do
    arguments+=(-netdev "hubport,id=hub$nic,hubid=0"
      -device "$model,id=nic$nic,netdev=hub$nic,addr=0x1$nic,mac=52:54:00:09:01:0$nic,romfile=")
  done
}

# describe_machine 1|2: sets `arguments` for that guest.
describe_machine() {
  local boot_options="console=ttyS0 quiet panic=-1 oops=panic mitigations=off flit_guest=$1"
  # A host that is busy makes the guest's clocks look broken.
  boot_options+=" tsc=reliable no_timer_check cryptomgr.notests init_on_alloc=0"
  # The guest starts the other processors itself. Each would spend over a second timing its delay
  # loop, which no emulated device depends on; this value is that of 3 GHz.
  boot_options+=" maxcpus=1 lpj=12000000"
  local index last_guest=1 cpu=max
  # Emulation is slow at these features. With the first two, copying memory takes thrice as long.
  [[ $accelerator == kvm ]] || cpu+=,-erms,-fsrm,-la57,-smap,-pku,-pks
  [[ -z $peer ]] || last_guest=2
  arguments=("${BARE_MACHINE[@]}" -accel "$accelerator" -machine "q35,sata=off,smbus=off"
    -cpu "$cpu" -smp "$cpus" -m "size=${memory}M" -serial "file:$job/$1/console")
  # The IOMMU must come before the other devices.
  [[ -z $nics ]] || add_nics
  [[ -z $peer ]] || add_link "$1"
  [[ -z $nvdimm || $1 != "$last_guest" ]] || add_nvdimm
  [[ $1 != 1 ]] || arguments+=(-chardev "pipe,id=qmp,path=$job/qmp" -mon "qmp,mode=control")
  export_directory host / ,readonly=on
  export_directory job "$job"
  for index in "${!shares[@]}"; do export_directory "share$index" "${shares[index]}"; done
  arguments+=(-kernel "$kernel/vmlinux" -initrd "$job/initramfs" -append "$boot_options")
}
