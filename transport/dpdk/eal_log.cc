#include "flit/transport/dpdk/eal_log.h"

#include <fcntl.h>
#include <rte_log.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"

namespace flit::internal {
namespace {

std::atomic<bool> log_everything = false;
std::atomic<bool> redirected = false;
std::atomic<int> observed_type = -1;
std::atomic<void (*)()> log_observer = nullptr;
thread_local std::string* captured_errors = nullptr;

ssize_t WriteLog(void* /*cookie*/, const char* text, size_t size) {
  if (rte_log_cur_msg_logtype() == observed_type) log_observer.load()();
  const bool error = rte_log_cur_msg_loglevel() <= static_cast<int>(RTE_LOG_ERR);
  if (error && captured_errors != nullptr) captured_errors->append(text, size);
  if (log_everything || (error && captured_errors == nullptr)) std::fwrite(text, 1, size, stderr);
  return static_cast<ssize_t>(size);
}

// The first messages name the cause; later ones only its consequences.
std::string FirstLines(const std::string& text) {
  constexpr size_t kMaxLines = 3;
  std::vector<absl::string_view> lines;
  for (absl::string_view line : absl::StrSplit(text, '\n', absl::SkipWhitespace())) {
    line = absl::StripAsciiWhitespace(line);
    for (const char* prefix : {"EAL: ", "FATAL: ", "flit: "}) absl::ConsumePrefix(&line, prefix);
    absl::ConsumeSuffix(&line, ".");
    if (lines.size() < kMaxLines && std::ranges::count(lines, line) == 0) lines.push_back(line);
  }
  return absl::StrJoin(lines, "; ");
}

}  // namespace

void RedirectDpdkLog(bool verbose) {
  log_everything = verbose;
  static FILE* const stream = fopencookie(nullptr, "w", {.write = WriteLog});
  redirected = stream != nullptr && rte_openlog_stream(stream) == 0;
}

void ObserveDpdkLog(const char* type, void (*observer)()) {
  if (!redirected) return;
  log_observer = observer;
  observed_type = rte_log_register(type);  // Finds a type that exists.
  rte_log_set_level(observed_type, RTE_LOG_DEBUG);
}

DpdkErrorCapture::DpdkErrorCapture() : outer_(std::exchange(captured_errors, &text_)) {}

DpdkErrorCapture::~DpdkErrorCapture() { captured_errors = outer_; }

std::string DpdkErrorCapture::Summary(const std::string& fallback) const {
  return text_.empty() ? fallback : FirstLines(text_);
}

DivertedOutput::DivertedOutput() : out_(STDOUT_FILENO), error_(STDERR_FILENO) {}

void DivertedOutput::Replay() {
  const std::string out = out_.Restore();
  const std::string error = error_.Restore();
  std::fwrite(out.data(), 1, out.size(), stdout);
  std::fwrite(error.data(), 1, error.size(), stderr);
}

std::string DivertedOutput::TakeErrors() {
  out_.Restore();
  return FirstLines(error_.Restore());
}

DivertedOutput::Stream::Stream(int fd)
    : fd_(fd),
      original_(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1)),
      diversion_(original_.valid() ? memfd_create("flit-eal-output", MFD_CLOEXEC) : -1) {
  std::fflush(fd_ == STDOUT_FILENO ? stdout : stderr);
  if (diversion_.valid()) dup2(diversion_.get(), fd_);
}

std::string DivertedOutput::Stream::Restore() {
  if (!diversion_.valid()) return "";
  std::fflush(fd_ == STDOUT_FILENO ? stdout : stderr);
  dup2(original_.get(), fd_);
  std::string text(std::max<off_t>(lseek(diversion_.get(), 0, SEEK_END), 0), '\0');
  text.resize(std::max<ssize_t>(pread(diversion_.get(), text.data(), text.size(), 0), 0));
  return text;
}

}  // namespace flit::internal
