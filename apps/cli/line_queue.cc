#include "flit/apps/cli/line_queue.h"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/str_cat.h"

namespace flit::apps {

void LineQueue::Add(std::string_view lines) {
  const std::lock_guard lock(mutex_);
  if (overflowed_ == 0 && waiting_.size() + lines.size() <= most_bytes_) {
    waiting_ += lines;
  } else {
    overflowed_ += std::ranges::count(lines, '\n');
    lost_any_ = true;
  }
  busy_ = true;
  added_.notify_one();
}

void LineQueue::WriteNext() {
  std::unique_lock lock(mutex_);
  added_.wait(lock, [this] { return busy_.load(); });
  const std::string lines = std::exchange(waiting_, {});
  const uint64_t overflowed = std::exchange(overflowed_, 0);
  lock.unlock();

  const auto report_dropped = [this] {
    if (unreported_ == 0) return true;
    const std::string note =
        absl::StrCat(in_mid_line_ ? "\n" : "", "dropped ", unreported_,
                     unreported_ == 1 ? " line" : " lines", " that could not be written\n");
    if (Write(note).empty()) unreported_ = 0;
    return unreported_ == 0;
  };
  const std::string_view refused = report_dropped() ? Write(lines) : lines;
  unreported_ += std::ranges::count(refused, '\n') + overflowed;
  if (refused.empty()) {
    report_dropped();
  } else {
    lost_any_ = true;
  }

  lock.lock();
  busy_ = !waiting_.empty() || overflowed_ > 0;
}

std::string_view LineQueue::Write(std::string_view bytes) {
  while (!bytes.empty()) {
    // A pipe takes a line of ordinary length whole, even if other processes write to it too.
    const size_t line = std::min(bytes.find('\n'), bytes.size() - 1) + 1;
    const ssize_t written = write(descriptor_, bytes.data(), line);
    if (written > 0) {
      in_mid_line_ = bytes[written - 1] != '\n';
      bytes.remove_prefix(written);
    } else if (written < 0 && errno == EAGAIN) {
      pollfd room = {descriptor_, POLLOUT, 0};
      poll(&room, 1, /*timeout=*/-1);
    } else if (written == 0 || errno != EINTR) {
      break;
    }
  }
  return bytes;
}

bool LineQueue::Drain(Duration patience) const {
  const Instant start = Instant::clock::now();
  while (busy_ && Instant::clock::now() - start < patience) poll(nullptr, 0, /*timeout=*/1);
  return !busy_ && !lost_any_;
}

}  // namespace flit::apps
