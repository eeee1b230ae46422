#include "flit/apps/startup/transport_flags.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "flit/apps/startup/memif.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/dpdk/dpdk.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::apps {
namespace {

constexpr uint64_t kLeastMtu = 576;
constexpr uint64_t kMostMtu = 16'000;
constexpr uint64_t kMostQueues = 1024;

absl::StatusOr<std::string> Prepare(const TransportFlags& flags, const std::string& address,
                                    absl::StatusOr<MemifEnd> (*memif)(const MemifOptions&)) {
  if (absl::Status status = flags.Check(); !status.ok()) return status;
  if (flags.name == "verbs") {
    if (absl::Status status = RegisterVerbs(flags.verbs.Options()); !status.ok()) return status;
  }
  if (flags.name != "dpdk") return address;

  if (flags.UsesMemif()) {
    const absl::StatusOr<MemifEnd> end =
        memif({.address = address, .mtu = flags.MemifMtu(), .spare_device = flags.spare_memif});
    if (!end.ok()) return end.status();
    if (absl::Status status = RegisterDpdk(end->dpdk); !status.ok()) return status;
    return end->address;
  }
  const absl::Status status = RegisterDpdk(flags.Dpdk());
  if (!status.ok()) return status;
  return address;
}

}  // namespace

void TransportFlags::AddTo(Command& command) {
  command.Choice("--transport", name, {"auto", "udp", "shm", "dpdk", "verbs"},
                 "How packets travel; auto is UDP, or shared memory within a host");
  command.Text("--dpdk-eal", "ARGS", dpdk_eal,
               "DPDK's own arguments, in quotes; with no device named, a memif pair is used");
  command.Text("--dpdk-port", "DEVICE", dpdk_port,
               "A device name or port number, if not the first");
  command.Text("--dpdk-interface", "NAME", dpdk_interface,
               "Share this kernel interface, through AF_XDP");
  command.Exclusive("--dpdk-interface", "--dpdk-port");
  command.Text("--dpdk-address", "IP/BITS", dpdk_address, "The port's address, as in 10.0.0.1/24");
  command.Text("--dpdk-gateway", "IP", dpdk_gateway, "The router for other networks");
  command.Count("--dpdk-queues", dpdk_queues, 1, kMostQueues,
                "Pairs of device queues; best, one more than there are threads");
  command.Count("--mtu", mtu, kLeastMtu, kMostMtu,
                absl::StrCat("The largest IP packet on DPDK; ", kDefaultMemifMtu, " on memif"));
  verbs.AddTo(command);
  keys.AddTo(command);
}

void TransportFlags::AddRdmaTo(Command& command) {
  command.Flag("--rdma", rdma, "Use the RDMA port of the --verbs flags beside another transport");
}

absl::Status TransportFlags::Check() const {
  const bool has_addresses = !dpdk_address.empty() || !dpdk_gateway.empty();
  if (dpdk_queues != 1 && (name != "dpdk" || UsesMemif())) {
    return UsageError("--dpdk-queues needs a device: give --transport dpdk and --dpdk-eal");
  }
  if (name != "dpdk" && (has_addresses || !dpdk_eal.empty() || !dpdk_port.empty() ||
                         !dpdk_interface.empty() || mtu != 0)) {
    return UsageError("--mtu and the --dpdk flags need --transport dpdk");
  }
  if (!UsesRdma() && !verbs.Given().empty()) {
    return UsageError("the --verbs flags need --transport verbs");
  }
  if (UsesMemif() && has_addresses) {
    return UsageError("--dpdk-address and --dpdk-gateway need a device: give --dpdk-eal");
  }
  if (name == "dpdk" && !UsesMemif() && dpdk_address.empty() && dpdk_interface.empty()) {
    return UsageError("a DPDK device needs --dpdk-address, as in 10.0.0.1/24");
  }
  return UsesRdma() ? verbs.Choose().status() : absl::OkStatus();
}

DpdkOptions TransportFlags::Dpdk() const {
  return {.eal_args = absl::StrSplit(dpdk_eal, absl::ByAnyChar(" \t\n"), absl::SkipEmpty()),
          .port = dpdk_port,
          .address = dpdk_address,
          .gateway = dpdk_gateway,
          .mtu = static_cast<uint32_t>(mtu),
          .queues = static_cast<uint16_t>(dpdk_queues),
          .interface = dpdk_interface};
}

uint32_t TransportFlags::MemifMtu() const {
  return mtu != 0 ? static_cast<uint32_t>(mtu) : kDefaultMemifMtu;
}

absl::StatusOr<std::string> TransportFlags::PrepareServer(const std::string& listen,
                                                          uint16_t default_port) const {
  // On DPDK, 0.0.0.0 stands for the port's one address.
  const std::string usual_host = dpdk_interface.empty() ? "127.0.0.1" : "0.0.0.0";
  const std::string host =
      dpdk_address.empty() ? usual_host : dpdk_address.substr(0, dpdk_address.find('/'));
  return Prepare(*this, listen.empty() ? absl::StrCat(host, ":", default_port) : listen,
                 MemifServer);
}

absl::StatusOr<std::string> TransportFlags::PrepareClient(const std::string& connect) const {
  return Prepare(*this, connect, MemifClient);
}

void TransportFlags::Describe(Report& report) const {
  report.Set("transport", name);
  if (UsesMemif()) report.Set("device", "memif");
}

absl::Status TransportFlags::CheckReachesChild() const {
  if (absl::Status status = Check(); !status.ok() || name != "dpdk" || UsesMemif()) return status;
  return UsageError("a DPDK device of your own needs a server to --connect to");
}

absl::Status TransportFlags::CheckForOwnServer(const std::string& command) const {
  if (absl::Status status = Check(); !status.ok() || name != "dpdk" || UsesMemif()) return status;
  return UsageError(command + " starts its own server, so on DPDK it runs only over memif");
}

std::vector<std::string> TransportFlags::ForChild(std::vector<std::string> words) const {
  for (const std::string& word : verbs.Given()) words.push_back(word);
  words.insert(words.end(), {"--transport", name});
  if (rdma) words.emplace_back("--rdma");
  if (mtu != 0) words.insert(words.end(), {"--mtu", absl::StrCat(mtu)});
  for (const std::string& word : keys.ForChild()) words.push_back(word);
  return words;
}

}  // namespace flit::apps
