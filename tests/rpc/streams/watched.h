// Helpers for following one end of a stream.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "flit/tests/rpc/support.h"

namespace flit::testing {

// Reads all of a stream, and notes its end. Fails the test if either ends twice.
class Watched {
 public:
  explicit Watched(const Stream& stream, bool reads = true) {
    stream.OnEnd([seen = seen_](const absl::Status& status) {
      EXPECT_FALSE(seen->status) << "a stream ended twice";
      seen->status = status;
    });
    if (reads) StartReading(stream);
  }

  void StartReading(const Stream& stream) const {
    stream.ReadAll([seen = seen_](std::optional<SharedBuf> message) {
      EXPECT_FALSE(std::exchange(seen->has_read_all, !message))
          << "a reader ran after its last time";
      if (message) seen->messages.push_back(*std::move(message));
    });
  }

  bool ended() const { return seen_->status.has_value(); }
  bool has_read_all() const { return seen_->has_read_all; }
  absl::Status status() const {
    return seen_->status.value_or(absl::UnknownError("it has not ended"));
  }
  const std::vector<SharedBuf>& messages() const { return seen_->messages; }
  std::vector<std::string> texts() const {
    std::vector<std::string> texts;
    for (const SharedBuf& message : messages()) texts.emplace_back(message.text());
    return texts;
  }

 private:
  struct Seen {
    std::vector<SharedBuf> messages;
    bool has_read_all = false;
    std::optional<absl::Status> status;
  };

  std::shared_ptr<Seen> seen_ = std::make_shared<Seen>();
};

inline Task<> EchoEach(ServerStream stream) {
  while (std::optional<SharedBuf> message = co_await stream.ReadAsync())
    co_await stream.WriteAsync(*std::move(message));
  stream.Finish();
}

// Writes `message` as often as the stream takes it, up to `most` times, and counts in `written`.
inline Task<> WriteMany(const Stream& stream, SharedBuf message, uint64_t most, uint64_t& written) {
  while (written != most) {
    const bool is_open = co_await stream.WriteAsync(message);
    if (!is_open) break;
    ++written;
  }
}

}  // namespace flit::testing
