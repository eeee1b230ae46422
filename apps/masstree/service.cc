#include "flit/apps/masstree/service.h"

#include <array>
#include <chrono>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "flit/apps/masstree/scan_service.h"
#include "flit/apps/support/bytes.h"
#include "flit/apps/support/later.h"
#include "flit/apps/support/methods.h"
#include "flit/base/copy_bytes.h"

namespace flit::masstree {
namespace {

static_assert(kMaxKeyBytes <= Tree::kLongestKey && kMaxValueBytes <= Tree::kLongestValue);

constexpr Duration kCollectionInterval = std::chrono::seconds(1);

// A byte that says whether the key was there, and then `value`.
MsgBuf Answer(const Request& request, bool found, std::string_view value = {}) {
  MsgBuf reply = request.Allocate(1 + value.size(), kUninitialized);
  reply.data()[0] = std::byte{found};
  internal::CopyBytes(apps::AsBytes(value), reply.data() + 1);
  return reply;
}

// If a size is over its limit, fails the request and returns true.
bool RefuseSizes(Request& request, size_t key_bytes, size_t value_bytes = 0) {
  if (key_bytes <= kMaxKeyBytes && value_bytes <= kMaxValueBytes) [[likely]]
    return false;
  std::move(request).Fail(CheckSizes(key_bytes, value_bytes));
  return true;
}

void Get(const Tree& tree, Request request) {
  if (RefuseSizes(request, request.text().size())) return;
  MsgBuf reply;
  const auto found = [&](std::string_view value) { reply = Answer(request, true, value); };
  if (!tree.Get(request.text(), found)) reply = Answer(request, false);
  std::move(request).Reply(std::move(reply));
}

// GETs that arrive together go down the tree together. None waits for more to arrive.
class GetBatch : public std::enable_shared_from_this<GetBatch> {
 public:
  GetBatch(Endpoint& endpoint, const Tree& tree) : mailbox_(endpoint.mailbox()), tree_(tree) {}

  void Add(Request request) {
    if (arrived_++ == 0) {
      apps::Defer(mailbox_, [self = shared_from_this()] {
        self->busy_ = std::exchange(self->arrived_, 0) >= Tree::kMostPrefetched;
        self->Run();
      });
    }
    if (!busy_) return Get(tree_, std::move(request));
    keys_[size_] = request.text();
    requests_[size_++] = std::move(request);
    if (size_ == requests_.size()) Run();
  }

 private:
  void Run() {
    const size_t size = std::exchange(size_, 0);
    if (size > 1) tree_.Prefetch({keys_.data(), size});
    for (size_t i = 0; i < size; ++i) Get(tree_, std::move(requests_[i]));
  }

  Mailbox mailbox_;
  const Tree& tree_;
  std::array<Request, Tree::kMostPrefetched> requests_;
  std::array<std::string_view, Tree::kMostPrefetched> keys_;
  size_t size_ = 0;
  size_t arrived_ = 0;  // In this poll.
  // Whether the last poll brought a full batch. An answer that waits for the end of a poll misses
  // the packet that acknowledges its request, and only a large batch is worth a second packet.
  bool busy_ = false;
};

std::optional<bool> PutWithin(MemoryLimit* limit, Tree& tree, const Pair& pair) {
  const size_t bytes = pair.key.size() + pair.value.size();
  if (limit == nullptr || limit->HasRoomFor(bytes)) [[likely]]
    return tree.Put(pair.key, pair.value);
  // What was deleted counts until it has been freed.
  tree.Collect();
  if (limit->HasRoomFor(bytes)) return tree.Put(pair.key, pair.value);
  return tree.PutWithoutGrowing(pair.key, pair.value);
}

void Put(Tree& tree, MemoryLimit* limit, Request request) {
  apps::ByteReader reader(request.text());
  const std::string_view key = reader.Text();
  if (!reader.ok()) return std::move(request).Fail(absl::InvalidArgumentError("a malformed put"));
  if (RefuseSizes(request, key.size(), reader.rest().size())) return;
  const std::optional<bool> found = PutWithin(limit, tree, {key, reader.rest()});
  if (!found) return std::move(request).Fail(limit->Refusal());
  MsgBuf reply = Answer(request, *found);
  std::move(request).Reply(std::move(reply));
}

void Delete(Tree& tree, Request request) {
  if (RefuseSizes(request, request.text().size())) return;
  MsgBuf reply = Answer(request, tree.Erase(request.text()));
  std::move(request).Reply(std::move(reply));
}

// Frees removed objects periodically. Otherwise the last of them would stay until the next write.
void KeepCollecting(Endpoint& endpoint, Tree& tree) {
  tree.Collect();
  endpoint.RunAfter(kCollectionInterval, [&] { KeepCollecting(endpoint, tree); });
}

}  // namespace

void Serve(Endpoint& endpoint, Tree& tree, const ServerShape& shape, MemoryLimit* limit) {
  const auto serve = [&](MethodId id, const char* name, Handler handler) {
    apps::ServeMethod(endpoint, {.id = id, .name = name, .handler = std::move(handler)});
  };
  serve(kGet, "masstree.Get",
        [batch = std::make_shared<GetBatch>(endpoint, tree)](Request request) {
          batch->Add(std::move(request));
        });
  serve(kPut, "masstree.Put",
        [&tree, limit](Request request) { Put(tree, limit, std::move(request)); });
  serve(kDelete, "masstree.Delete", [&tree](Request request) { Delete(tree, std::move(request)); });
  serve(kDescribe, "masstree.Describe", [shape](Request request) {
    MsgBuf reply = request.Copy(Encode(shape));
    std::move(request).Reply(std::move(reply));
  });
  ServeScans(endpoint, tree, shape.workers);
  if (shape.shard == 0) KeepCollecting(endpoint, tree);
}

}  // namespace flit::masstree
