// Picks the device, port and GID that fit VerbsOptions, or says why none does.

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "flit/transport/verbs/device/survey.h"

namespace flit::internal::verbs {
namespace {

constexpr uint32_t kLeastMtu = 512;
constexpr uint32_t kMostMtu = 4096;
constexpr uint8_t kMostServiceLevel = 15;

// VerbsOptions::gid, parsed. Neither field is set if any GID will do.
struct WantedGid {
  std::optional<uint32_t> index;
  std::optional<Gid> address;

  bool Matches(const GidInfo& gid) const {
    return index.value_or(gid.index) == gid.index && address.value_or(gid.address) == gid.address;
  }
};

absl::StatusOr<WantedGid> CheckOptions(const VerbsOptions& options) {
  const uint32_t mtu = options.mtu;
  if (mtu != 0 && (mtu < kLeastMtu || mtu > kMostMtu || !std::has_single_bit(mtu))) {
    return absl::InvalidArgumentError(
        absl::StrCat("an RDMA MTU is 512, 1024, 2048 or 4096, not ", mtu));
  }
  if (options.service_level > kMostServiceLevel) {
    return absl::InvalidArgumentError(
        absl::StrCat("a service level is from 0 to 15, not ", options.service_level));
  }
  if (options.gid.empty()) return WantedGid{};
  if (uint32_t index = 0; absl::SimpleAtoi(options.gid, &index)) return WantedGid{.index = index};
  if (const std::optional<Gid> gid = Gid::Parse(options.gid)) return WantedGid{.address = gid};
  return absl::InvalidArgumentError(
      absl::StrCat("the GID \"", options.gid, "\" is neither an index nor an address"));
}

std::string DescribePort(const DeviceInfo& device, const PortInfo& port) {
  std::string text = absl::StrCat(device.name, " port ", port.number, " (", NameOf(port.link_layer),
                                  ", ", NameOf(port.state), ", MTU ", port.active_mtu);
  for (const GidInfo& gid : port.gids) {
    absl::StrAppend(&text, ", GID ", gid.index, " ", NameOf(gid.type), " ", gid.address.ToString(),
                    gid.interface.empty() ? "" : " on ", gid.interface);
  }
  return text + ")";
}

absl::Status WithCandidates(const absl::Status& error, std::span<const DeviceInfo> devices) {
  std::vector<std::string> candidates;
  for (const DeviceInfo& device : devices) {
    if (!device.problem.ok()) {
      candidates.push_back(absl::StrCat(device.name, " (", device.problem.message(), ")"));
    }
    for (const PortInfo& port : device.ports) candidates.push_back(DescribePort(device, port));
  }
  return {error.code(),
          absl::StrCat(error.message(), "; this machine has ", absl::StrJoin(candidates, "; "))};
}

// Lower is better.
std::pair<bool, int> Rank(const Choice& choice) {
  const Gid& address = choice.gid.address;
  if (choice.gid.type == GidType::kInfiniBand || address.is_ipv4()) return {choice.software, 0};
  return {choice.software, address.is_link_local() ? 2 : 1};
}

// Keeps the best candidate, and the complaint about the one that came nearest to being usable.
class Search {
 public:
  Search(const VerbsOptions& options, const WantedGid& gid) : options_(options), gid_(gid) {}

  void Consider(const DeviceInfo& device) {
    const bool named = options_.device.empty() || options_.device == device.name;
    if (named && !device.problem.ok()) {
      Reject(Stage::kDevice, {device.problem.code(), "cannot use " + device.name});
    }
    for (const PortInfo& port : device.ports) {
      const auto on_interface = [&](const GidInfo& g) { return g.interface == options_.device; };
      if (named || std::ranges::any_of(port.gids, on_interface)) Consider(device, port, named);
    }
  }

  absl::StatusOr<Choice> Result() const {
    if (best_) return *best_;
    if (!complaint_.ok()) return complaint_;
    return absl::NotFoundError("there is no RDMA device or interface \"" + options_.device + "\"");
  }

 private:
  enum class Stage : uint8_t { kNone, kDevice, kPort, kState, kGid, kMtu };

  void Consider(const DeviceInfo& device, const PortInfo& port, bool any_interface) {
    if (options_.port != 0 && options_.port != port.number) {
      return Reject(Stage::kPort,
                    absl::NotFoundError(absl::StrCat(device.name, " has no port ", options_.port)));
    }
    const std::string name = absl::StrCat(device.name, " port ", port.number);
    if (port.state != PortState::kActive) {
      const char* const why = port.state == PortState::kDown
                                  ? " is down: check its cable, and that its interface is up"
                                  : " waits for a subnet manager, such as opensm";
      return Reject(Stage::kState, absl::UnavailableError(name + why));
    }
    Reject(Stage::kGid, absl::NotFoundError(name + MissingGid(port)));
    for (const GidInfo& gid : port.gids) {
      if (gid.type == GidType::kRoceV1 || !gid_.Matches(gid)) continue;
      if (!any_interface && gid.interface != options_.device) continue;
      const uint32_t mtu = options_.mtu != 0 ? options_.mtu : std::max(port.active_mtu, kLeastMtu);
      if (mtu > port.active_mtu) {
        return Reject(Stage::kMtu, absl::InvalidArgumentError(
                                       absl::StrCat(name, " does not carry an MTU of ", mtu)));
      }
      Choice choice = {device.name, device.software, port, gid, mtu};
      if (!best_ || Rank(choice) < Rank(*best_)) best_ = std::move(choice);
    }
  }

  std::string MissingGid(const PortInfo& port) const {
    const bool roce = port.link_layer == LinkLayer::kEthernet;
    return absl::StrCat(roce ? " has no RoCEv2 GID" : " has no GID",
                        options_.gid.empty() ? "" : " ", options_.gid,
                        roce && options_.gid.empty() ? ": give its interface an IP address" : "");
  }

  void Reject(Stage stage, absl::Status complaint) {
    if (stage <= reached_) return;
    reached_ = stage;
    complaint_ = std::move(complaint);
  }

  const VerbsOptions& options_;
  const WantedGid gid_;
  std::optional<Choice> best_;
  Stage reached_ = Stage::kNone;
  absl::Status complaint_;
};

}  // namespace

absl::StatusOr<Choice> Choose(std::span<const DeviceInfo> devices, const VerbsOptions& options) {
  const absl::StatusOr<WantedGid> gid = CheckOptions(options);
  if (!gid.ok()) return gid.status();
  if (devices.empty()) return absl::NotFoundError("this machine has no RDMA device");
  Search search(options, *gid);
  for (const DeviceInfo& device : devices) search.Consider(device);
  absl::StatusOr<Choice> choice = search.Result();
  if (!choice.ok()) return WithCandidates(choice.status(), devices);
  return choice;
}

}  // namespace flit::internal::verbs
