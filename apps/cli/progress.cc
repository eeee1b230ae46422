#include "flit/apps/cli/progress.h"

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <utility>

namespace flit::apps {
namespace {

constexpr Duration kInterval = std::chrono::milliseconds(250);
constexpr char kEraseLine[] = "\r\x1b[K";

}  // namespace

Progress::Progress(std::string label)
    : label_(std::move(label)),
      next_draw_(isatty(STDERR_FILENO) != 0 ? Instant::clock::now() + kInterval : kNever) {}

Progress::~Progress() {
  if (drawn_) std::fputs(kEraseLine, stderr);
}

void Progress::Show(double fraction, std::string_view detail) {
  const Instant now = Instant::clock::now();
  if (now < next_draw_) return;
  next_draw_ = now + kInterval;
  drawn_ = true;
  std::fprintf(stderr, "%s%s: %3.0f%%  %.*s", kEraseLine, label_.c_str(),
               100 * std::clamp(fraction, 0.0, 1.0), static_cast<int>(detail.size()),
               detail.data());
}

}  // namespace flit::apps
