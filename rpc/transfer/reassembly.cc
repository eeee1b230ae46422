#include "flit/rpc/transfer/reassembly.h"

#include "flit/base/processor.h"

namespace flit::internal {

void Reassembly::OpenToRdma(bool clear) {
  if (std::exchange(open_to_rdma_, true) || !clear) return;
  received().ForEachGap({0, static_cast<uint32_t>(buffer_.size())}, [this](Range gap) {
    ClearPastCache(buffer_.data() + gap.begin, gap.size());
  });
}

}  // namespace flit::internal
