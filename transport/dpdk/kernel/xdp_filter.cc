#include "flit/transport/dpdk/kernel/xdp_filter.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <sys/socket.h>

#include <cstddef>
#include <filesystem>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flit/base/privileges.h"
#include "flit/transport/dpdk/kernel/xdp_stub.h"

namespace flit::internal {
namespace {

constexpr uint32_t kMostAdmittedPorts = 4096;

// The descriptors of this process whose link in /proc begins so.
std::vector<int> DescriptorsOfKind(const char* kind) {
  std::vector<int> found;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd", error)) {
    if (std::filesystem::read_symlink(entry, error).native().starts_with(kind))
      found.push_back(std::stoi(entry.path().filename()));
  }
  return found;
}

// The driver does not tell of the map that it has filled. It is the newest of that name.
int FindSocketMap() {
  std::pair<uint32_t, int> newest = {0, -1};
  for (const int map : DescriptorsOfKind("anon_inode:bpf-map")) {
    bpf_map_info info = {};
    uint32_t size = sizeof(info);
    if (bpf_obj_get_info_by_fd(map, &info, &size) == 0 &&
        std::string_view(info.name) == kXdpSocketMap)
      newest = std::max(newest, {info.id, map});
  }
  return newest.second;
}

// Assembles a program in which every jump leads to "pass the frame to the kernel".
class FilterCode {
 public:
  void Load(uint8_t size, uint8_t to, uint8_t base, int16_t offset) {
    Add(BPF_LDX | BPF_MEM | size, to, base, offset, 0);
  }
  void Store(uint8_t size, uint8_t base, int16_t offset, uint8_t from) {
    Add(BPF_STX | BPF_MEM | size, base, from, offset, 0);
  }
  void Set(uint8_t to, int32_t value) { Add(BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value); }
  void SetToSum(uint8_t to, uint8_t from, int32_t value) {
    Add(BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0);
    if (value != 0) Add(BPF_ALU64 | BPF_ADD, to, 0, 0, value);
  }
  void SetToMap(uint8_t to, int map) {
    Add(BPF_LD | BPF_IMM | BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, map);
    Add(0, 0, 0, 0, 0);
  }
  void Call(bpf_func_id function) { Add(BPF_JMP | BPF_CALL, 0, 0, 0, function); }
  void Exit() { Add(BPF_JMP | BPF_EXIT, 0, 0, 0, 0); }
  // `test` compares `left` with `right` if it has BPF_X, and otherwise with `value`.
  void PassIf(uint8_t test, uint8_t left, uint8_t right, int32_t value) {
    jumps_.push_back(code_.size());
    Add(test, left, right, 0, value);
  }

  std::vector<bpf_insn> Finish() {
    for (const size_t jump : jumps_) code_[jump].off = code_.size() - jump - 1;
    Set(BPF_REG_0, XDP_PASS);
    Exit();
    return code_;
  }

 private:
  void Add(uint8_t operation, uint8_t to, uint8_t from, int16_t offset, int32_t value) {
    code_.push_back(
        {.code = operation, .dst_reg = to, .src_reg = from, .off = offset, .imm = value});
  }

  std::vector<bpf_insn> code_;
  std::vector<size_t> jumps_;
};

std::vector<bpf_insn> AssembleFilter(Ipv4Address address, int ports, int sockets) {
  constexpr uint8_t kContext = BPF_REG_6, kFrame = BPF_REG_2, kEnd = BPF_REG_3, kField = BPF_REG_4;
  constexpr int16_t kPortOnStack = -8;
  FilterCode code;
  const auto pass_if_field = [&](uint8_t size, size_t offset, uint8_t test, uint32_t value) {
    code.Load(size, kField, kFrame, offset);
    code.PassIf(BPF_JMP32 | test | BPF_K, kField, 0, static_cast<int32_t>(value));
  };
  code.SetToSum(kContext, BPF_REG_1, 0);
  code.Load(BPF_W, kFrame, kContext, offsetof(xdp_md, data));
  code.Load(BPF_W, kEnd, kContext, offsetof(xdp_md, data_end));
  code.SetToSum(kField, kFrame, sizeof(UdpFrame));
  code.PassIf(BPF_JMP | BPF_JGT | BPF_X, kField, kEnd, 0);
  pass_if_field(BPF_H, offsetof(UdpFrame, ether_type), BPF_JNE, EthernetHeader::kIpv4);
  pass_if_field(BPF_B, offsetof(UdpFrame, version_and_length), BPF_JNE,
                UdpFrame::kVersionAndLength);
  pass_if_field(BPF_B, offsetof(UdpFrame, protocol), BPF_JNE, UdpFrame::kUdp);
  pass_if_field(BPF_H, offsetof(UdpFrame, fragment), BPF_JSET, UdpFrame::kFragmentBits);
  pass_if_field(BPF_W, offsetof(UdpFrame, destination_ip), BPF_JNE, address);

  code.Load(BPF_H, kField, kFrame, offsetof(UdpFrame, destination_port));
  code.Store(BPF_H, BPF_REG_10, kPortOnStack, kField);
  code.SetToMap(BPF_REG_1, ports);
  code.SetToSum(BPF_REG_2, BPF_REG_10, kPortOnStack);
  code.Call(BPF_FUNC_map_lookup_elem);
  code.PassIf(BPF_JMP | BPF_JEQ | BPF_K, BPF_REG_0, 0, 0);

  code.SetToMap(BPF_REG_1, sockets);
  code.Load(BPF_W, BPF_REG_2, kContext, offsetof(xdp_md, rx_queue_index));
  code.Set(BPF_REG_3, XDP_PASS);
  code.Call(BPF_FUNC_redirect_map);
  code.Exit();
  return code.Finish();
}

}  // namespace

absl::Status XdpFilter::CheckInterface(const KernelInterface& interface) {
  const auto refusal = [&](const std::string& cause) {
    return absl::FailedPreconditionError(
        absl::StrCat("cannot use AF_XDP on ", interface.name, ": ", cause));
  };
  if (!interface.is_ethernet) return refusal("it is not Ethernet");
  if (!interface.is_up) return refusal("it is down");
  if (interface.name.find_first_of(",=[]") != std::string::npos)
    return refusal("DPDK cannot take that name");
  // Frames on the further queues would reach no socket.
  if (interface.receive_queues > (interface.paired_queues == 0 ? 1U : 0U)) {
    return refusal(absl::StrCat("it has ", interface.receive_queues,
                                " queues that only receive, and DPDK can read just one; ethtool "
                                "--set-channels changes that"));
  }
  if (!HasCapability(CAP_NET_ADMIN) || !HasCapability(CAP_NET_RAW) ||
      !(HasCapability(CAP_BPF) || HasCapability(CAP_SYS_ADMIN)))
    return refusal(
        "it needs root, or CAP_NET_ADMIN, CAP_NET_RAW, CAP_BPF, CAP_PERFMON and CAP_IPC_LOCK");
  // Without this option, DPDK's driver can block for a second when a queue is empty.
  const UniqueFd probe(socket(AF_XDP, SOCK_RAW | SOCK_CLOEXEC, 0));
  const int yes = 1;
  if (setsockopt(probe.get(), SOL_SOCKET, SO_PREFER_BUSY_POLL, &yes, sizeof(yes)) != 0)
    return refusal("it needs Linux 5.11, with XDP sockets and busy polling");
  uint32_t program = 0;
  if (bpf_xdp_query_id(static_cast<int>(interface.index), 0, &program) == 0 && program != 0)
    return refusal(
        "it has an XDP program already, perhaps that of another Flit process; if nothing "
        "uses that, remove it with: ip link set dev INTERFACE xdp off");
  return absl::OkStatus();
}

absl::StatusOr<XdpFilter> XdpFilter::Attach(const KernelInterface& interface, Ipv4Address address) {
  const auto failure = [&] {
    return SystemError(errno, "cannot attach an XDP program to " + interface.name);
  };
  const int index = static_cast<int>(interface.index);
  if (bpf_xdp_detach(index, 0, nullptr) != 0) return failure();
  UniqueFd ports(bpf_map_create(BPF_MAP_TYPE_HASH, "flit_ports", sizeof(uint16_t), sizeof(uint8_t),
                                kMostAdmittedPorts, nullptr));
  if (!ports.valid()) return failure();
  const std::vector<bpf_insn> code = AssembleFilter(address, ports.get(), FindSocketMap());
  const UniqueFd program(
      bpf_prog_load(BPF_PROG_TYPE_XDP, "flit", "Apache-2.0", code.data(), code.size(), nullptr));
  if (!program.valid()) return failure();
  UniqueFd link(bpf_link_create(program.get(), index, BPF_XDP, nullptr));
  if (!link.valid()) return failure();
  return XdpFilter(std::move(ports), std::move(link));
}

int XdpFilter::Admit(uint16_t port, Admission& admission) const {
  const uint8_t present = 1;
  if (bpf_map_update_elem(ports_.get(), &port, &present, BPF_ANY) != 0) return errno;
  admission = Admission(new uint16_t(port), {ports_.get()});
  return 0;
}

void XdpFilter::Withdraw::operator()(const uint16_t* port) const {
  bpf_map_delete_elem(ports, port);
  delete port;
}

std::set<int> XdpSockets() {
  std::set<int> sockets;
  for (const int socket : DescriptorsOfKind("socket:")) {
    int domain = 0;
    socklen_t size = sizeof(domain);
    if (getsockopt(socket, SOL_SOCKET, SO_DOMAIN, &domain, &size) == 0 && domain == AF_XDP)
      sockets.insert(socket);
  }
  return sockets;
}

}  // namespace flit::internal
