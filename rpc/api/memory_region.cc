// Implements MemoryRegion.
#include "flit/rpc/memory_region.h"

#include <cstdint>
#include <utility>

#include "flit/base/die.h"
#include "flit/rpc/memory/block.h"
#include "flit/rpc/runtime/registered_memory.h"

namespace flit {
namespace {

struct WrappedBlock : internal::Block {
  std::shared_ptr<internal::RegisteredMemory> region;
  Function<void()> on_release;
};

// The last reference may go in the middle of Flit's own work, where no application code may run.
void DestroyWrapped(internal::Block* block) {
  auto* wrapped = static_cast<WrappedBlock*>(block);
  const std::shared_ptr<internal::Inbox> inbox = wrapped->region->inbox;
  const bool has_callback = static_cast<bool>(wrapped->on_release);
  // The callback may unmap the memory, so the block lets go of the registration first.
  Function<void()> finish = [wrapped] {
    Function<void()> on_release = std::move(wrapped->on_release);
    delete wrapped;
    if (on_release) on_release();
  };
  // NOLINTNEXTLINE(bugprone-use-after-move): a Post that fails leaves its task alone.
  if (!has_callback || !inbox->Post(std::move(finish), internal::Inbox::Sender::kFlit)) finish();
}

}  // namespace

absl::StatusOr<MsgBuf> MemoryRegion::Wrap(std::span<std::byte> bytes,
                                          Function<void()> on_release) const {
  if (region_ == nullptr) internal::Die("a moved-from MemoryRegion was used");
  const std::span<std::byte> memory = region_->memory;
  const uintptr_t offset =
      reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(memory.data());
  if (offset > memory.size() || bytes.size() > memory.size() - offset) {
    return absl::OutOfRangeError("the bytes to wrap lie outside the registered region");
  }
  auto* block = new WrappedBlock;
  block->is_applications = true;
  block->data = bytes.data();
  block->capacity = bytes.size();
  block->registration = region_->registration.get();
  block->destroy = DestroyWrapped;
  block->region = region_;
  block->on_release = std::move(on_release);
  return internal::BufferAccess::Adopt(block, bytes.size());
}

}  // namespace flit
