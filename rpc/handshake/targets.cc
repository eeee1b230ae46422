#include "flit/rpc/handshake/targets.h"

#include <algorithm>
#include <vector>

#include "absl/strings/str_cat.h"

namespace flit::internal {
namespace {

constexpr size_t kMostRoutesOfAName = 32;
constexpr size_t kTargetsBeforeReplacing = 16;

}  // namespace

absl::Status Targets::Resolve(std::span<const std::string> addresses, size_t in_use) {
  if (addresses.size() > kMostRails) {
    return absl::InvalidArgumentError(
        absl::StrCat("a session has at most ", kMostRails, " addresses, not ", addresses.size()));
  }
  absl::Status first_error;
  size_t errors = 0;
  for (uint32_t rail = 0; rail < addresses.size(); ++rail) {
    Transport& transport = rails_.For(rail).transport;
    const auto first = transport.Resolve(addresses[rail]);
    if (absl::IsInvalidArgument(first.status())) return first.status();
    first_error.Update(first.status());
    errors += first.ok() ? 0 : 1;
    // While a name has no answer, its former addresses are the best that there is.
    if (!first.ok() || !first->has_value()) continue;
    std::vector<Route> routes = transport.FurtherRoutes(addresses[rail]);
    routes.insert(routes.begin(), **first);
    routes.resize(std::min(routes.size(), kMostRoutesOfAName));
    for (Target& target : targets_) {
      if (target.rail == rail) target.is_current = std::ranges::count(routes, target.route) != 0;
    }
    for (const Route& route : routes) targets_[FindOrAdd(rail, route, in_use)].is_current = true;
  }
  return errors == addresses.size() ? first_error : absl::OkStatus();
}

size_t Targets::FindOrAdd(uint32_t rail, const Route& route, size_t in_use) {
  for (size_t index = 0; index < size(); ++index) {
    if (targets_[index].rail == rail && targets_[index].route == route) return index;
  }
  for (size_t step = 0; size() >= kTargetsBeforeReplacing && step < size(); ++step) {
    const size_t index = next_to_replace_++ % size();
    if (targets_[index].is_current || index == in_use) continue;
    targets_[index] = {route, rail};
    return index;
  }
  targets_.push_back({route, rail});
  return size() - 1;
}

std::optional<size_t> Targets::AddDetour(size_t in_use) {
  const Target usual = targets_[in_use];
  const std::optional<Route> route = rails_.For(usual.rail).transport.FromAnotherPort(usual.route);
  if (!route) return std::nullopt;
  const size_t index = FindOrAdd(usual.rail, *route, in_use);
  targets_[index].is_detour = true;
  return index;
}

size_t Targets::AddNear(const Route& route, size_t in_use) {
  const size_t index = FindOrAdd(0, route, in_use);
  targets_[index].is_detour = true;
  return index;
}

std::optional<size_t> Targets::TakeTurn() {
  for (size_t step = 0; step < size(); ++step) {
    const size_t index = (next_turn_ + step) % size();
    if (!targets_[index].is_current) continue;
    next_turn_ = index + 1;
    return index;
  }
  return std::nullopt;
}

int Targets::CountCurrent() const {
  return static_cast<int>(std::ranges::count_if(targets_, &Target::is_current));
}

bool Targets::AllHaveRefused() const {
  return std::ranges::all_of(
      targets_, [](const Target& target) { return target.has_refused || !target.is_current; });
}

bool Targets::AllHaveBounced() const {
  bool any = false;
  for (const Target& target : targets_) {
    if (!target.is_current) continue;
    if (!target.has_bounced && !target.has_refused) return false;
    any |= target.has_bounced;
  }
  return any;
}

void Targets::ForgetAnswers() {
  for (Target& target : targets_) target.has_refused = target.has_bounced = false;
}

std::string Targets::DescribeTried() const {
  std::string text;
  for (const Target& target : targets_) {
    if (!target.was_tried || target.is_detour) continue;
    absl::StrAppend(&text, text.empty() ? "" : ",",
                    rails_.For(target.rail).transport.Describe(target.route));
  }
  return text;
}

}  // namespace flit::internal
