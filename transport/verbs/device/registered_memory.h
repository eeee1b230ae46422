// Memory that is registered with an RDMA device.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <typeinfo>

#include "absl/status/statusor.h"
#include "flit/transport/transport.h"
#include "flit/transport/verbs/device/device.h"

namespace flit::internal::verbs {

// Memory that the caller owns, and which the local device may use. A peer can reach it only through
// a window.
class RegisteredMemory final : public Registration {
 public:
  static absl::StatusOr<std::unique_ptr<RegisteredMemory>> Create(
      std::shared_ptr<const Device> device, std::span<std::byte> memory);

  // The region through which `device` can read `bytes`, or null if `registration` is not one.
  static const ibv_mr* Covering(const Registration* registration, const Device& device,
                                std::span<const std::byte> bytes) {
    if (registration == nullptr || typeid(*registration) != typeid(RegisteredMemory))
      return nullptr;
    const ibv_mr* region = static_cast<const RegisteredMemory*>(registration)->region();
    const size_t offset =
        reinterpret_cast<uintptr_t>(bytes.data()) - reinterpret_cast<uintptr_t>(region->addr);
    const bool inside = offset <= region->length && bytes.size() <= region->length - offset;
    return inside && region->pd == device.domain() ? region : nullptr;
  }

  ibv_mr* region() const { return region_.get(); }
  bool writable() const { return writable_; }

 private:
  RegisteredMemory(std::shared_ptr<const Device> device, ibv_mr* region, bool writable)
      : device_(std::move(device)), region_(region), writable_(writable) {}

  const std::shared_ptr<const Device> device_;
  const Owned<ibv_mr> region_;
  const bool writable_;
};

// Registered memory of the transport's own, cut into equal buffers.
class BufferArray {
 public:
  static absl::StatusOr<BufferArray> Create(std::shared_ptr<const Device> device, size_t count,
                                            size_t buffer_bytes);

  std::byte* operator[](size_t index) const { return memory_.get() + index * buffer_bytes_; }
  uint32_t key() const { return key_; }

  // Unlocks the memory, which stays readable.
  void Deregister() { registration_.reset(); }

 private:
  struct Unmap {
    size_t bytes;
    void operator()(std::byte* memory) const;
  };

  BufferArray(std::byte* memory, size_t count, size_t buffer_bytes)
      : memory_(memory, Unmap{count * buffer_bytes}), buffer_bytes_(buffer_bytes) {}

  std::unique_ptr<std::byte, Unmap> memory_;
  std::unique_ptr<RegisteredMemory> registration_;
  size_t buffer_bytes_;
  uint32_t key_ = 0;
};

}  // namespace flit::internal::verbs
