#include "flit/transport/registry.h"

#include <algorithm>
#include <array>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/fork.h"

namespace flit::internal {
namespace {

struct Registry {
  ForkSafeMutex mutex;
  std::map<std::string, std::shared_ptr<TransportFactory>, std::less<>> factories;
};

// Never destroyed, since other threads may still be opening endpoints while the process exits.
Registry& TheRegistry() {
  static Registry* const registry = new Registry;
  return *registry;
}

// It is made before main. A child forked during the first call would wait for that call for ever.
[[maybe_unused]] const Registry& transports_at_start = TheRegistry();

// These are always available, and are not kept in the registry.
constexpr std::array<std::string_view, 3> kBuiltIn = {"auto", "shm", "udp"};

absl::Status CheckName(const Registry& registry, std::string_view name) {
  if (name.empty()) return absl::InvalidArgumentError("a transport's name cannot be empty");
  if (std::ranges::count(kBuiltIn, name) != 0 || registry.factories.contains(name)) {
    return absl::AlreadyExistsError(
        absl::StrCat("there is already a transport called \"", std::string(name), "\""));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status RegisterTransport(std::string_view name, std::shared_ptr<TransportFactory> factory) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  absl::Status status = CheckName(registry, name);
  if (status.ok()) registry.factories.emplace(name, std::move(factory));
  return status;
}

absl::Status CheckTransportName(std::string_view name) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  return CheckName(registry, name);
}

absl::StatusOr<std::shared_ptr<TransportFactory>> FindTransport(std::string_view name) {
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  if (auto found = registry.factories.find(name); found != registry.factories.end()) {
    return found->second;
  }
  if (name == "dpdk") {
    return absl::NotFoundError(
        "transport \"dpdk\" is not registered; link //transport/dpdk and call "
        "flit::RegisterDpdk()");
  }
  if (name == "verbs") {
    return absl::NotFoundError(
        "transport \"verbs\" is not registered; link //transport/verbs and call "
        "flit::RegisterVerbs()");
  }
  std::string known = "auto, shm, udp";
  for (const auto& [registered, factory] : registry.factories) {
    absl::StrAppend(&known, ", ", registered);
  }
  return absl::NotFoundError(
      absl::StrCat("unknown transport \"", std::string(name), "\"; available: ", known));
}

}  // namespace flit::internal
