#include "flit/rpc/erpc/buffer_store.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "erpc/rpc_base.h"
#include "flit/rpc/erpc/buffer_fields.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc::internal {
namespace {

constexpr size_t kMaxMsgSize = RpcBase::kMaxMsgSize;

}  // namespace

MsgBuffer BufferStore::Allocate(size_t size, bool zeroed) {
  if (size > kMaxMsgSize) {
    Throw(absl::StrCat("a MsgBuffer holds at most ", kMaxMsgSize, " bytes, not ", size));
  }
  MsgBuffer buffer;
  // Even a buffer of no bytes has to be valid.
  const size_t bytes = std::max<size_t>(size, 1);
  absl::StatusOr<flit::MsgBuf> memory =
      zeroed ? endpoint_.TryAllocate(bytes) : endpoint_.TryAllocate(bytes, flit::kUninitialized);
  if (!memory.ok()) return buffer;
  BufferFields::Point(buffer, memory->data(), size);

  const std::lock_guard lock(mutex_);
  if (spare_.empty()) spare_.push_back(&allocations_.emplace_back(Allocation{.store = this}));
  Allocation* allocation = spare_.back();
  spare_.pop_back();
  allocated_bytes_ += memory->size();
  allocation->memory = *std::move(memory);
  BufferFields::SetAllocation(buffer, allocation);
  return buffer;
}

flit::MsgBuf BufferStore::Take(const MsgBuffer& buffer) {
  Allocation& allocation = *BufferFields::AllocationOf(buffer);
  BufferStore& store = *allocation.store;
  const std::lock_guard lock(store.mutex_);
  if (allocation.memory.empty() || allocation.memory.data() != BufferFields::Bytes(buffer).data()) {
    Throw("this MsgBuffer has been freed already, or its buf_ was changed");
  }
  allocation.region.reset();
  allocation.times_offered = 0;
  store.spare_.push_back(&allocation);
  store.allocated_bytes_ -= allocation.memory.size();
  flit::MsgBuf memory = std::move(allocation.memory);
  memory.Resize(buffer.get_data_size());
  return memory;
}

// Only wrapped memory reports its release, and wrapping needs a registration. That can cost more
// than one copy, so it waits until the program turns out to reuse the buffer.
flit::MsgBuf BufferStore::Lend(const MsgBuffer& buffer, size_t size,
                               flit::Function<void()> on_release) {
  constexpr int kOffersBeforeRegistering = 2;
  Allocation* allocation = BufferFields::AllocationOf(buffer);
  if (allocation == nullptr || allocation->store != this) return {};
  if (allocation->times_offered < kOffersBeforeRegistering &&
      ++allocation->times_offered == kOffersBeforeRegistering) {
    absl::StatusOr<flit::MemoryRegion> region =
        endpoint_.RegisterMemory({allocation->memory.data(), allocation->memory.capacity()});
    if (region.ok()) allocation->region = *std::move(region);
  }
  if (!allocation->region) return {};
  absl::StatusOr<flit::MsgBuf> lent =
      allocation->region->Wrap({BufferFields::Bytes(buffer).data(), size}, std::move(on_release));
  return lent.ok() ? *std::move(lent) : flit::MsgBuf();
}

size_t BufferStore::allocated_bytes() const {
  const std::lock_guard lock(mutex_);
  return allocated_bytes_;
}

}  // namespace erpc::internal
