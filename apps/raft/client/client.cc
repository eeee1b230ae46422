#include "flit/apps/raft/client/client.h"

#include <algorithm>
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

template <typename Request>
std::string Encoded(const Request& request) {
  std::string bytes;
  apps::ByteWriter writer(bytes);
  Write(writer, request);
  return bytes;
}

}  // namespace

Client::Client(Endpoint& endpoint, const std::vector<std::string>& addresses, Duration timeout)
    : endpoint_(endpoint),
      timeout_(timeout),
      operations_(std::make_shared<Operations>(endpoint, addresses, timeout)) {}

Client::~Client() {
  for (const std::weak_ptr<Feed>& weak : feeds_) {
    if (const auto feed = weak.lock()) feed->End(absl::CancelledError("the client was destroyed"));
  }
  operations_->Close();
}

const std::string& Client::leader() const { return operations_->search()->leader(); }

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

std::weak_ptr<Feed> Client::StartFeed(std::string_view prefix, Feed::Reader reader) {
  const auto feed =
      std::make_shared<Feed>(endpoint_, operations_->search(), timeout_, std::move(reader));
  std::erase_if(feeds_, [](const std::weak_ptr<Feed>& other) { return other.expired(); });
  const absl::Status sizes = CheckSizes({.key = prefix});
  sizes.ok() ? feed->Start() : feed->End(sizes);
  return feeds_.emplace_back(feed);
}

void Client::Scan(std::string_view prefix, bool with_values, Function<absl::Status(Index)> on_start,
                  Function<absl::Status(std::string_view)> on_piece, Done done) {
  StartFeed(prefix,
            {kList, [request = Encoded(ListRequest{with_values, prefix})] { return request; },
             std::move(on_start), std::move(on_piece), std::move(done)});
}

void Client::List(std::string_view prefix, bool with_values,
                  Function<void(absl::StatusOr<Listing>)> done) {
  const auto listing = std::make_shared<Listing>();
  Scan(
      prefix, with_values,
      [listing](Index index) {
        *listing = {index};
        return absl::OkStatus();
      },
      [listing](std::string_view piece) {
        const auto add = [&](auto key, auto value) { listing->pairs.emplace_back(key, value); };
        return ForEachPair(piece, add) ? absl::OkStatus() : MalformedAnswer();
      },
      [listing, done = std::move(done)](const absl::Status& status) mutable {
        if (!done) return;
        if (!status.ok()) return done(status);
        std::ranges::sort(listing->pairs);
        done(std::move(*listing));
      });
}

Function<void()> Client::Watch(std::string_view prefix, std::optional<Index> after,
                               Watcher watcher) {
  struct State {
    Index reached;
    Watcher watcher;
    bool is_cancelled = false;
  };
  Done done = std::move(watcher.done);
  const auto state =
      std::make_shared<State>(State{after.value_or(WatchRequest::kNow), std::move(watcher)});
  const auto on_start = [state](Index index) {
    state->reached = index;
    if (auto tell = std::exchange(state->watcher.on_start, nullptr)) tell(index);
    return absl::OkStatus();
  };
  const auto on_message = [state](std::string_view message) {
    apps::ByteReader reader(message);
    while (reader.rest().size() > sizeof(Index) && !state->is_cancelled) {
      const Change change = ReadChange(reader);
      absl::Status status = reader.ok() ? state->watcher.on_change(change) : MalformedAnswer();
      if (!status.ok()) return status;
    }
    state->reached = reader.U64();
    return reader.ok() ? absl::OkStatus() : MalformedAnswer();
  };
  const std::weak_ptr<Feed> feed = StartFeed(
      prefix,
      {kWatch,
       [state, own = std::string(prefix)] { return Encoded(WatchRequest{state->reached, own}); },
       on_start, on_message, std::move(done)});
  return [state, feed] {
    state->is_cancelled = true;
    if (const auto alive = feed.lock()) alive->End(absl::CancelledError("the watch was cancelled"));
  };
}

void Client::ChangeMember(const MemberChange& change, Function<void(absl::StatusOr<NodeId>)> done) {
  operations_->Start(kChangeMember, Encoded(change), absl::OkStatus(),
                     [done = std::move(done)](const absl::StatusOr<Answer>& answer) mutable {
                       if (!done) return;
                       answer.ok() ? done(apps::ByteReader(answer->rest).U32())
                                   : done(answer.status());
                     });
}

void Client::AddMember(std::string_view address, Function<void(absl::StatusOr<NodeId>)> done) {
  ChangeMember({.adds = true, .address = address}, std::move(done));
}

void Client::RemoveMember(NodeId id, Done done) {
  ChangeMember({.id = id}, [done = std::move(done)](const absl::StatusOr<NodeId>& removed) mutable {
    if (done) done(removed.status());
  });
}

}  // namespace flit::raft
