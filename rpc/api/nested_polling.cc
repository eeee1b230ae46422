#include "flit/rpc/api/nested_polling.h"

#include "flit/rpc/runtime/core.h"

namespace flit::internal {

void NestedPolling::RunBetweenPackets(Function<void()> hook) {
  core_.RunBetweenPackets(std::move(hook));
}

void NestedPolling::FinishOuterBurst() { core_.FinishBurst(); }

void NestedPolling::Flush() { core_.FlushBetweenPolls(); }

}  // namespace flit::internal
