// Parent: what a nested call or stream inherits from the one that is being served.
#pragma once

#include <concepts>
#include <memory>
#include <stop_token>
#include <string_view>

#include "flit/rpc/context/metadata.h"
#include "flit/transport/time.h"

namespace flit {

// The metadata keys of W3C Trace Context.
inline constexpr std::string_view kTraceParent = "traceparent";
inline constexpr std::string_view kTraceState = "tracestate";

class Parent;

namespace internal {

inline bool IsTraceKey(std::string_view key) { return key == kTraceParent || key == kTraceState; }

struct Lineage : std::enable_shared_from_this<Lineage> {
  Lineage(Instant ends, std::stop_token token, const Metadata& of_parent);

  const Instant deadline;
  const std::stop_token cancelled;
  Metadata trace;
};

// A Request, a ServerStream, or what a typed handler gets in their place.
template <typename Served>
concept CanBeParent = requires(const Served& served) {
  { served.AsParent() } -> std::same_as<Parent>;
};

}  // namespace internal

// A call that has a parent ends by the parent's deadline, is cancelled when the parent's client
// gives up, and continues its trace. A Parent is thread-safe, and may outlive what it was made of.
class Parent {
 public:
  Parent() = default;
  template <internal::CanBeParent Served>
  Parent(const Served& served) : Parent(served.AsParent()) {}
  explicit Parent(const internal::Lineage* lineage)
      : lineage_(lineage == nullptr ? nullptr : lineage->shared_from_this()) {}

  const internal::Lineage* lineage() const { return lineage_.get(); }

 private:
  std::shared_ptr<const internal::Lineage> lineage_;
};

// The same, for CallLimits. What it was made of must last until the call has begun.
class ParentRef {
 public:
  ParentRef() = default;
  ParentRef(const Parent& parent) : lineage_(parent.lineage()) {}
  template <internal::CanBeParent Served>
  ParentRef(const Served& served) : ParentRef(served.AsParent()) {}

  const internal::Lineage* lineage() const { return lineage_; }

 private:
  const internal::Lineage* lineage_ = nullptr;
};

}  // namespace flit
