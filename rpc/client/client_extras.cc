#include "flit/rpc/client/client_extras.h"

#include <utility>

namespace flit::internal {

void CopyContext(const CallLimits& from, CallOptions& to) {
  if (from.metadata != nullptr) to.metadata = *from.metadata;
  to.bulk.assign(from.bulk.begin(), from.bulk.end());
  to.parent = Parent(from.parent.lineage());
}

absl::Status ClientExtras::Prepare(Metadata metadata, const Parent& parent,
                                   std::span<const Interceptor> interceptors,
                                   ExceptionBarrier& barrier, Environment& clock) {
  const Lineage* lineage = parent.lineage();
  info.metadata = std::move(metadata);
  if (lineage != nullptr && !info.metadata.Get(kTraceParent)) info.metadata.Add(lineage->trace);
  if (!interceptors.empty()) info.method_name = NameOfMethod(info.method);
  if (absl::Status refusal = Begin(interceptors, barrier, clock); !refusal.ok()) return refusal;
  if (lineage != nullptr && lineage->cancelled.stop_requested()) return ParentWasCancelled();
  return info.metadata.Check();
}

}  // namespace flit::internal
