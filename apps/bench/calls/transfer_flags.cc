#include "flit/apps/bench/calls/transfer_flags.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "flit/apps/support/errors.h"
#include "flit/transport/address.h"
#include "flit/transport/verbs/verbs.h"

namespace flit::bench {
namespace {

constexpr uint64_t kLeastChunk = 4 << 10;
constexpr uint64_t kMostChunk = 64 << 20;

// The port and GID flags are for the first device.
VerbsOptions VerbsRail(const apps::TransportFlags& transport, const std::string& device,
                       const std::string& name) {
  VerbsOptions options = transport.verbs.Options();
  options.port = 0;
  options.gid.clear();
  options.device = device;
  options.name = name;
  return options;
}

// Its network is as large as the first device's, and has no gateway unless it is an interface's
// own.
DpdkOptions DpdkRail(const apps::TransportFlags& transport, const std::string& address,
                     const std::string& device, const std::string& name) {
  DpdkOptions options = transport.Dpdk();
  (options.interface.empty() ? options.port : options.interface) = device;
  const size_t slash = options.address.find('/');
  options.address = slash == std::string::npos || address.empty()
                        ? ""
                        : internal::ParseHostPort(address)->host + options.address.substr(slash);
  options.gateway.clear();
  options.name = name;
  return options;
}

}  // namespace

void TransferFlags::AddTo(apps::Command& command) {
  command.Size("--rendezvous", rendezvous_, kMaxMessageBytes,
               "On verbs, a message above this goes by RDMA");
  command.Flag("--ud-only", ud_only_, "On verbs, keep every byte on datagrams");
  command.Exclusive("--rendezvous", "--ud-only");
  command.Size("--rdma-chunk", chunk_, kMostChunk, "The most that one READ or WRITE moves");
  command.Count("--rdma-connections", connections_, 1, UINT32_MAX,
                "The most RC queue pairs of each endpoint");
  command.Repeatable("--rail", "[HOST:PORT][@DEVICE]",
                     "A further local address, or device, or both; may be repeated",
                     [this](std::string_view text) { return AddRail(text); });
}

absl::Status TransferFlags::AddRail(std::string_view text) {
  const size_t at = std::min(text.find('@'), text.size());
  const Rail& rail = rails_.emplace_back(Rail{
      std::string(text.substr(0, at)), std::string(text.substr(std::min(at + 1, text.size())))});
  if (rails_.size() >= kMostRails) {
    return absl::InvalidArgumentError(
        absl::StrCat("an endpoint has at most ", kMostRails, " rails"));
  }
  if (at != text.size() && rail.device.empty()) {
    return absl::InvalidArgumentError("a device's name must follow the @");
  }
  return rail.address.empty() && !rail.device.empty()
             ? absl::OkStatus()
             : internal::ParseHostPort(rail.address).status();
}

absl::Status TransferFlags::Check(const apps::TransportFlags& transport) const {
  if (chunk_ < kLeastChunk) return apps::UsageError("--rdma-chunk must be at least 4KiB");
  const bool names_device = !std::ranges::all_of(rails_, &std::string::empty, &Rail::device);
  if (transport.name != "verbs" && !ForChild().empty())
    return apps::UsageError("--rendezvous, --ud-only and the --rdma flags need --transport verbs");
  if (names_device && transport.name != "verbs" && transport.name != "dpdk")
    return apps::UsageError("a rail's device needs --transport verbs or dpdk");
  if (has_rails() && transport.UsesMemif())
    return apps::UsageError("the built-in memif pair has no --rail");
  const auto is_whole = [&](const Rail& rail) {
    return !rail.device.empty() && (!rail.address.empty() || !transport.dpdk_interface.empty());
  };
  if (transport.name == "dpdk" && !std::ranges::all_of(rails_, is_whole))
    return apps::UsageError(
        "on DPDK, a --rail is IP:PORT@DEVICE, or with --dpdk-interface @INTERFACE");
  return absl::OkStatus();
}

absl::Status TransferFlags::ApplyTo(EndpointOptions& options,
                                    const apps::TransportFlags& transport) const {
  options.rdma = {.enabled = !ud_only_,
                  .rendezvous_bytes = rendezvous_,
                  .chunk_bytes = static_cast<uint32_t>(chunk_),
                  .max_connections = static_cast<uint32_t>(connections_)};
  for (const Rail& rail : rails_) {
    if (rail.address.empty() && !options.listen.empty()) {
      return apps::UsageError("a server's --rail needs a HOST:PORT to listen on");
    }
    RailOptions& added = options.rails.emplace_back(RailOptions{.address = rail.address});
    if (rail.device.empty()) continue;
    const std::string name = absl::StrCat("rail-", options.rails.size());
    const absl::Status status =
        transport.name == "dpdk"
            ? RegisterDpdk(DpdkRail(transport, rail.address, rail.device, name))
            : RegisterVerbs(VerbsRail(transport, rail.device, name));
    if (!status.ok()) return status;
    added.transport = name;
  }
  return absl::OkStatus();
}

std::vector<std::string> TransferFlags::ForChild() const {
  const TransferFlags usual;
  std::vector<std::string> words;
  if (ud_only_) words.emplace_back("--ud-only");
  if (rendezvous_ != usual.rendezvous_) words.push_back(absl::StrCat("--rendezvous=", rendezvous_));
  if (chunk_ != usual.chunk_) words.push_back(absl::StrCat("--rdma-chunk=", chunk_));
  if (connections_ != usual.connections_) {
    words.push_back(absl::StrCat("--rdma-connections=", connections_));
  }
  return words;
}

}  // namespace flit::bench
