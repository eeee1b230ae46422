// Pieces of a copy of the store. Each is a string of whole records.
#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <string_view>
#include <utility>

#include "flit/apps/support/bytes.h"

namespace flit::raft {

inline constexpr uint8_t kPairTag = 1;
inline constexpr uint8_t kSessionTag = 2;

// Gathers records into pieces of about `piece_bytes`.
class Pieces {
 public:
  explicit Pieces(size_t piece_bytes) : piece_bytes_(piece_bytes) {}

  apps::ByteWriter StartRecord(uint8_t tag) {
    if (open_.size() >= piece_bytes_) Close();
    return apps::ByteWriter(open_).U8(tag);
  }
  // Ends the last piece, even an empty one.
  void Close() {
    open_.shrink_to_fit();
    closed_bytes_ += open_.size();
    closed_.push_back(std::exchange(open_, {}));
  }

  size_t count() const { return closed_.size(); }
  size_t bytes() const { return closed_bytes_ + open_.size(); }
  std::string TakeFirst() {
    std::string first = std::move(closed_.front());
    closed_.pop_front();
    closed_bytes_ -= first.size();
    return first;
  }

 private:
  size_t piece_bytes_;
  std::deque<std::string> closed_;
  size_t closed_bytes_ = 0;
  std::string open_;
};

// Gives `use` the key and value of each record. False if the piece has anything but pairs.
template <typename Use>
bool ForEachPair(std::string_view piece, Use use) {
  for (apps::ByteReader reader(piece); !reader.rest().empty();) {
    const uint8_t tag = reader.U8();
    const std::string_view key = reader.Text();
    const std::string_view value = reader.Text();
    if (tag != kPairTag || !reader.ok()) return false;
    use(key, value);
  }
  return true;
}

}  // namespace flit::raft
