// The public methods of Service, which Host implements.

#include "flit/apps/pm/service.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "flit/apps/pm/server/host.h"
#include "flit/apps/support/errors.h"

namespace flit::pm {
namespace {

constexpr uint64_t kLargestRegion = uint64_t{1} << 46;

absl::Status Check(const std::vector<RegionSpec>& regions) {
  std::set<std::string> names;
  for (const RegionSpec& spec : regions) {
    const bool plain = std::ranges::all_of(spec.name, [](char c) {
      return absl::ascii_isalnum(c) || c == '.' || c == '_' || c == '-';
    });
    if (spec.name.empty() || spec.name.size() > internal::kLongestName || !plain) {
      return absl::InvalidArgumentError(absl::StrCat(
          "'", spec.name, "' is no name for a region: use 1 to 64 letters, digits and . _ -"));
    }
    if (!names.insert(spec.name).second) {
      return absl::InvalidArgumentError(absl::StrCat("region ", spec.name, " is named twice"));
    }
    if (spec.size == 0 || spec.size > kLargestRegion) {
      return absl::InvalidArgumentError(
          absl::StrCat("region ", spec.name, ": a size is from 1 byte to 64 TiB"));
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Service> Service::Open(const ServiceOptions& options) {
  absl::Status status = Check(options.regions);
  status.Update(internal::CheckGrants(options.grants, options.regions));
  if (!status.ok()) return status;
  auto host = internal::MakeParentOwned<internal::Host>(options);
  for (const RegionSpec& spec : options.regions) {
    absl::StatusOr<internal::OpenedMedium> opened = internal::OpenMedium(spec, options.emulated);
    status = opened.ok() ? host->AddRegion(spec, *std::move(opened)) : opened.status();
    if (!status.ok())
      return apps::WithContext(absl::StrCat("region ", spec.name, " at ", spec.path), status);
  }
  return Service(std::move(host));
}

void Service::Serve(Endpoint& endpoint) {
  host_->Serve(endpoint, [&endpoint] { return apps::NewBackgroundThread(endpoint.mailbox()); });
}

absl::Status Service::SetGrants(std::vector<Grant> grants) {
  return host_->SetGrants(std::move(grants));
}

absl::StatusOr<Durability> Service::durability(const std::string& region) const {
  const absl::StatusOr<internal::Store*> store = host_->Find(region);
  if (!store.ok()) return store.status();
  return (*store)->medium().durability();
}

ServiceStats Service::stats() const { return host_->stats(); }

}  // namespace flit::pm
