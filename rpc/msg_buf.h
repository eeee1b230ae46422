// Message buffers: MsgBuf (writable), SharedBuf (shared) and Message (what is sent).
#pragma once

#include <cstddef>
#include <span>
#include <string_view>
#include <utility>

namespace flit {

namespace internal {
struct Block;
struct BufferAccess;
void Retain(Block* block);
void Release(Block* block);
}  // namespace internal

// Asks for a buffer, or more of one, without the cost of zeroing it. Its bytes may then be those of
// another peer's message, so write every one of them before you send it.
struct Uninitialized {
  explicit Uninitialized() = default;
};
inline constexpr Uninitialized kUninitialized{};

// Immutable bytes that are cheap to copy and to slice, so that one payload can be in several calls
// at once. Copies may be used and destroyed on any thread, and may outlive the endpoint.
class SharedBuf {
 public:
  SharedBuf() = default;
  SharedBuf(const SharedBuf& other) : SharedBuf(other.block_, other.data_, other.size_) {
    if (block_ != nullptr) internal::Retain(block_);
  }
  SharedBuf(SharedBuf&& other) noexcept : SharedBuf(other.block_, other.data_, other.size_) {
    other.Forget();
  }
  SharedBuf& operator=(const SharedBuf& other) { return *this = SharedBuf(other); }
  SharedBuf& operator=(SharedBuf&& other) noexcept {
    data_ = std::exchange(other.data_, nullptr);
    size_ = std::exchange(other.size_, 0);
    internal::Block* previous = std::exchange(block_, std::exchange(other.block_, nullptr));
    if (previous != nullptr) internal::Release(previous);
    return *this;
  }
  ~SharedBuf() {
    if (block_ != nullptr) internal::Release(block_);
  }

  const std::byte* data() const { return data_; }
  size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  const std::byte* begin() const { return data_; }
  const std::byte* end() const { return data_ + size_; }
  std::string_view text() const { return {reinterpret_cast<const char*>(data_), size_}; }

  // Up to `length` bytes from `offset`; whatever lies past the end is left out.
  SharedBuf Slice(size_t offset, size_t length = std::dynamic_extent) const;

 private:
  friend class MsgBuf;
  friend struct internal::BufferAccess;

  SharedBuf(internal::Block* block, std::byte* data, size_t size)
      : block_(block), data_(data), size_(size) {}

  void Forget() {
    block_ = nullptr;
    data_ = nullptr;
    size_ = 0;
  }

  internal::Block* block_ = nullptr;
  std::byte* data_ = nullptr;
  size_t size_ = 0;
};

// Contiguous, writable bytes with one owner, in memory that the device can send from. Get one from
// Endpoint::Allocate, Request::Allocate or MemoryRegion::Wrap. It may be moved to and destroyed on
// any thread, and may outlive the endpoint.
class MsgBuf {
 public:
  MsgBuf() = default;
  MsgBuf(MsgBuf&&) noexcept = default;
  MsgBuf& operator=(MsgBuf&&) noexcept = default;

  std::byte* data() { return bytes_.data_; }
  const std::byte* data() const { return bytes_.data_; }
  size_t size() const { return bytes_.size_; }
  bool empty() const { return bytes_.empty(); }
  std::byte* begin() { return data(); }
  std::byte* end() { return data() + size(); }
  const std::byte* begin() const { return data(); }
  const std::byte* end() const { return data() + size(); }
  std::string_view text() const { return bytes_.text(); }

  size_t capacity() const;

  // Keeps the contents; added bytes are zero, except in memory of your own from MemoryRegion::Wrap.
  // Past capacity(), moves to a new buffer.
  void Resize(size_t size);
  void Resize(size_t size, Uninitialized);

  // Gives up writing in exchange for sharing. Copies nothing.
  SharedBuf Share() && { return std::move(bytes_); }

 private:
  friend struct internal::BufferAccess;

  explicit MsgBuf(SharedBuf bytes) : bytes_(std::move(bytes)) {}

  SharedBuf bytes_;
};

// What a call or a reply sends: one buffer, or a shared one behind a prefix of its own. The peer
// receives contiguous bytes. Flit holds the buffers until neither it nor the device needs them.
class Message {
 public:
  Message() = default;
  Message(MsgBuf&& body) : body_(std::move(body).Share()) {}
  Message(SharedBuf body) : body_(std::move(body)) {}
  Message(MsgBuf prefix, SharedBuf body)
      : prefix_(std::move(prefix).Share()), body_(std::move(body)) {}

  const SharedBuf& prefix() const { return prefix_; }
  const SharedBuf& body() const { return body_; }
  size_t size() const { return prefix_.size() + body_.size(); }

 private:
  friend struct internal::BufferAccess;

  SharedBuf prefix_;
  SharedBuf body_;
};

}  // namespace flit
