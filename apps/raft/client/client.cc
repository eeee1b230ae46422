#include "flit/apps/raft/client/client.h"

#include <utility>

#include "flit/apps/raft/client/operations.h"

namespace flit::raft {
namespace {

absl::Status StatusOf(const absl::StatusOr<Answer>& answer, bool compares) {
  if (!answer.ok() || answer->outcome == Outcome::kDone) return answer.status();
  if (answer->outcome == Outcome::kMismatch)
    return absl::FailedPreconditionError("the key holds another value");
  return {compares ? absl::StatusCode::kFailedPrecondition : absl::StatusCode::kNotFound,
          "the key is absent"};
}

}  // namespace

Client::Client(Endpoint& endpoint, const std::vector<std::string>& addresses, Duration timeout)
    : operations_(std::make_shared<Operations>(endpoint, addresses, timeout)) {}

Client::~Client() { operations_->Close(); }

void Client::Put(std::string_view key, std::string_view value, Done done) {
  Write({.verb = Verb::kPut, .key = key, .value = value}, std::move(done));
}

void Client::Delete(std::string_view key, Done done) {
  Write({.verb = Verb::kDelete, .key = key}, std::move(done));
}

void Client::CompareAndSwap(std::string_view key, std::optional<std::string_view> expected,
                            std::string_view value, Done done) {
  Write({.verb = expected ? Verb::kSwap : Verb::kCreate,
         .key = key,
         .value = value,
         .expected = expected.value_or("")},
        std::move(done));
}

void Client::Write(const Command& command, Done done) {
  operations_->Start(kWrite, Encode(command), CheckSizes(command),
                     [done = std::move(done), compares = command.verb == Verb::kSwap](
                         const absl::StatusOr<Answer>& answer) mutable {
                       if (done) done(StatusOf(answer, compares));
                     });
}

void Client::Get(std::string_view key, Function<void(absl::StatusOr<std::string>)> done) {
  operations_->Start(kRead, std::string(key), CheckSizes({.key = key}),
                     [done = std::move(done)](const absl::StatusOr<Answer>& answer) mutable {
                       const absl::Status status = StatusOf(answer, /*compares=*/false);
                       if (!done) return;
                       status.ok() ? done(std::string(answer->rest)) : done(status);
                     });
}

}  // namespace flit::raft
