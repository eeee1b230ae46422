#include "flit/apps/bench/mesh/barrier.h"

#include <algorithm>
#include <memory>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/bench/calls/methods.h"
#include "flit/apps/bench/workload/plain_bytes.h"
#include "flit/apps/cli/stop_signal.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/errors.h"

namespace flit::bench {
namespace {

constexpr Duration kLongestSleep = std::chrono::milliseconds(20);
constexpr Duration kRetryPause = std::chrono::milliseconds(100);
// The other ranks wait this much longer than rank 0, which can name the absent ones when it gives
// up.
constexpr Duration kGuestsExtraPatience = std::chrono::seconds(2);

// Returns whether `is_done` came true within `patience` and before a stop signal.
template <typename IsDone>
bool PollUntil(Endpoint& endpoint, Duration patience, IsDone is_done) {
  for (const Instant start = endpoint.Now(); !is_done(); endpoint.RunOnce(kLongestSleep)) {
    if (apps::StopRequested() || endpoint.Now() - start >= patience) return false;
  }
  return true;
}

}  // namespace

Barrier::Barrier(Endpoint& endpoint, std::vector<std::string> addresses, size_t rank,
                 uint64_t fingerprint)
    : addresses_(std::move(addresses)), rank_(rank), fingerprint_(fingerprint) {
  if (rank == 0) endpoint.Handle(kMeet, [this](Request request) { Admit(std::move(request)); });
}

absl::StatusOr<std::vector<std::string>> Barrier::Meet(Endpoint& endpoint, const std::string& word,
                                                       Duration patience) {
  absl::StatusOr<std::vector<std::string>> words = std::vector<std::string>();
  if (rank_ == 0) {
    words = Host(endpoint, word, patience);
  } else if (absl::Status status = Attend(endpoint, word, patience); !status.ok()) {
    words = status;
  }
  ++meetings_;
  return words;
}

void Barrier::Admit(Request request) {
  const std::span<const std::byte> body = request.body();
  const auto meeting = FromBytes<Meeting>(body.first(std::min(body.size(), sizeof(Meeting))));
  if (!meeting || meeting->fingerprint != fingerprint_ || meeting->rank == 0 ||
      meeting->rank >= addresses_.size()) {
    has_refused_ = true;
    return std::move(request).Fail(absl::FailedPreconditionError(
        "it has other hosts, or another --size, --window, --sessions or --duration"));
  }
  if (meeting->number != meetings_) {
    return std::move(request).Fail(absl::FailedPreconditionError("it is in another run"));
  }
  std::string word(request.text().substr(sizeof(Meeting)));
  // A rank that was started again takes the place of its earlier self.
  guests_.erase(meeting->rank);
  guests_.emplace(meeting->rank, Guest{std::move(request), std::move(word)});
}

absl::StatusOr<std::vector<std::string>> Barrier::Host(Endpoint& endpoint, const std::string& word,
                                                       Duration patience) {
  absl::Status status;
  const auto all_are_here = [&] {
    if (guests_.size() + 1 < addresses_.size()) return false;
    return std::erase_if(guests_,
                         [](const auto& guest) { return guest.second.request.cancelled(); }) == 0;
  };
  if (!PollUntil(endpoint, patience, all_are_here)) {
    status = absl::AbortedError(
        apps::StopRequested()
            ? "interrupted"
            : absl::StrCat("no word in ", apps::FormatTime(patience), " from ", NameAbsent()));
  }
  std::vector<std::string> words = {word};
  for (auto& [_, guest] : std::exchange(guests_, {})) {
    words.push_back(std::move(guest.word));
    status.ok() ? std::move(guest.request).Reply() : std::move(guest.request).Fail(status);
  }
  if (!status.ok()) return status;
  return words;
}

absl::Status Barrier::Attend(Endpoint& endpoint, const std::string& word, Duration patience) {
  const Meeting meeting = {.fingerprint = fingerprint_, .number = meetings_, .rank = rank_};
  const std::string body = std::string(apps::AsText(BytesOf(meeting))) + word;
  const std::string context = "rank 0, at " + addresses_[0];
  const Instant start = endpoint.Now();
  while (true) {
    if (!to_host_) to_host_ = endpoint.Connect(addresses_[0]);
    const auto outcome = std::make_shared<std::optional<absl::Status>>();
    to_host_.Call(kMeet, endpoint.Copy(body), {.timeout = kForever},
                  [outcome](const absl::StatusOr<MsgBuf>& reply) { *outcome = reply.status(); });
    const Duration left = patience - (endpoint.Now() - start);
    PollUntil(endpoint, std::max(left, Duration::zero()) + kGuestsExtraPatience,
              [&] { return outcome->has_value(); });
    if (apps::StopRequested()) return absl::CancelledError("interrupted");
    const absl::Status status = outcome->value_or(absl::DeadlineExceededError(
        absl::StrCat("it did not have word from every rank in ", apps::FormatTime(patience))));
    // Before the first meeting, rank 0 may not have started.
    const bool may_yet_start = meetings_ == 0 && absl::IsUnavailable(status);
    if (!may_yet_start || endpoint.Now() - start >= patience) {
      return apps::WithContext(context, status);
    }
    to_host_ = {};
    PollUntil(endpoint, kRetryPause, [] { return false; });
  }
}

std::string Barrier::NameAbsent() const {
  size_t first = 1;
  while (guests_.contains(first)) ++first;
  const size_t others = addresses_.size() - 2 - guests_.size();
  return absl::StrCat("rank ", first, ", at ", addresses_[first],
                      others == 0 ? "" : absl::StrCat(", and ", others, " more"),
                      has_refused_ ? "; a process with other hosts or settings was refused" : "");
}

}  // namespace flit::bench
