#include "flit/apps/raft/server/listings.h"

#include <algorithm>

#include "absl/cleanup/cleanup.h"

namespace flit::raft {
namespace {

constexpr size_t kMostListings = 8;

}  // namespace

Task<absl::Status> Listings::Serve(Endpoint& endpoint, const ServerStream& stream,
                                   ListRequest request) {
  if (listings_.size() == kMostListings)
    co_return absl::UnavailableError("it is busy with other listings");
  Store& store = machine_.store();
  const std::shared_ptr<Store::Copy> copy =
      store.StartCopy({Pieces(piece_bytes_), std::string(request.prefix), request.wants_values});
  const auto place = listings_.insert(listings_.end(), {stream, copy, store.bytes()});
  const absl::Cleanup forget = [this, place] { listings_.erase(place); };
  const uint64_t restores = machine_.restores();

  std::string message;
  apps::ByteWriter(message).U64(machine_.applied());
  while (co_await stream.WriteAsync(message)) {
    while (copy->pieces.count() == 0) {
      if (copy->is_whole()) co_return absl::OkStatus();
      co_await endpoint.Sleep({});
      if (machine_.restores() != restores || stream.ended())
        co_return absl::UnavailableError("it has received a newer store");
      store.Continue(*copy);
    }
    message = copy->pieces.TakeFirst();
  }
  co_return absl::CancelledError();
}

void Listings::LimitMemory() {
  if (listings_.size() < 2) return;
  const auto held = [](const Listing& listing) { return listing.copy->pieces.bytes(); };
  size_t total = 0;
  size_t limit = kMostListings * 2 * kMaxValueBytes;
  for (const Listing& listing : listings_) {
    total += held(listing);
    limit = std::max(limit, listing.store_bytes);
  }
  if (total > limit)
    std::ranges::max_element(listings_, {}, held)->stream.Abort(absl::UnavailableError(""));
}

void Listings::EndAll() {
  for (const Listing& listing : listings_) listing.stream.Abort(absl::UnavailableError(""));
}

}  // namespace flit::raft
