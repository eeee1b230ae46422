#include "flit/transport/verbs/device/registered_memory.h"

#include <sys/mman.h>

#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"

namespace flit::internal::verbs {

absl::StatusOr<std::unique_ptr<RegisteredMemory>> RegisteredMemory::Create(
    std::shared_ptr<const Device> device, std::span<std::byte> memory) {
  ibv_pd* const domain = device->domain();
  const unsigned binding = device->has_windows() ? IBV_ACCESS_MW_BIND : 0;
  ibv_mr* region =
      ibv_reg_mr(domain, memory.data(), memory.size(), binding | IBV_ACCESS_LOCAL_WRITE);
  bool writable = true;
  // The kernel will not pin a mapped file for writing, and sending only reads. It counts binding
  // a window as writing.
  if (region == nullptr && errno == EFAULT) {
    region = ibv_reg_mr(domain, memory.data(), memory.size(), 0);
    writable = false;
  }
  if (region == nullptr && errno == EOPNOTSUPP)
    return absl::UnimplementedError("the kernel does not pin memory of a file system with DAX");
  if (region == nullptr) {
    const int error = errno;
    return LockingError(error, absl::StrCat("cannot register ", memory.size(), " bytes with ",
                                            device->choice().device));
  }
  return std::unique_ptr<RegisteredMemory>(
      new RegisteredMemory(std::move(device), region, writable));
}

absl::StatusOr<BufferArray> BufferArray::Create(std::shared_ptr<const Device> device, size_t count,
                                                size_t buffer_bytes) {
  const size_t bytes = count * buffer_bytes;
  void* const memory =
      mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (memory == MAP_FAILED) return SystemError(errno, "cannot map packet buffers");
  BufferArray array(static_cast<std::byte*>(memory), count, buffer_bytes);
  auto registration = RegisteredMemory::Create(std::move(device), {array[0], bytes});
  if (!registration.ok()) return registration.status();
  array.registration_ = *std::move(registration);
  array.key_ = array.registration_->region()->lkey;
  return array;
}

void BufferArray::Unmap::operator()(std::byte* memory) const { munmap(memory, bytes); }

}  // namespace flit::internal::verbs
