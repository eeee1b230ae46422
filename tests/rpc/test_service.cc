#include "flit/tests/rpc/test_service.h"

#include <memory>
#include <set>
#include <utility>

#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

class Shard {
 public:
  Shard(Endpoint& endpoint, int index, const ServiceShape& shape)
      : endpoint_(endpoint), index_(index), shape_(shape) {}

  void CountedEcho(Request request) {
    if (!counted_.insert(Unpack<uint64_t>(request.body())).second) ++repeated_;
    Echo(std::move(request));
  }

  void Forward(Request request) {
    if (!next_) {
      const uint32_t first_port = PortOf(endpoint_.address()) - index_;
      next_ = endpoint_.Connect(
          WithPort(endpoint_.address(), first_port + (index_ + 1) % shape_.threads));
    }
    SharedBuf body = request.ShareBody();
    const Instant deadline = request.deadline();
    next_.Call(kEcho, {endpoint_.Copy("via "), std::move(body)}, {.deadline = deadline},
               [request = std::move(request)](absl::StatusOr<MsgBuf> reply) mutable {
                 if (!reply.ok()) return std::move(request).Fail(reply.status());
                 std::move(request).Reply(*std::move(reply));
               });
  }

  void ReplyTooMuch(Request request) {
    std::move(request).Reply(endpoint_.Allocate(shape_.max_message_bytes + 1));
  }

  void Keep(Request request) {
    const std::byte* body = request.body().data();
    kept_.emplace_back(std::move(request), body);
  }

  void EchoKept(Request request) {
    for (auto& [kept, body] : std::exchange(kept_, {})) {
      if (kept.body().data() == body) Echo(std::move(kept));
    }
    std::move(request).Reply();
  }

  void GetFigures(Request request) {
    const EndpointStats stats = endpoint_.stats();
    ShardFigures figures = {.shard = static_cast<uint64_t>(index_),
                            .counted = counted_.size(),
                            .repeated = repeated_,
                            .kept = kept_.size(),
                            .held_bytes = stats.retained_bytes + stats.reassembly_bytes,
                            .buffers_in_use = stats.buffers_in_use};
    for (const auto& kept : kept_) figures.kept_and_cancelled += kept.first.cancelled() ? 1 : 0;
    std::move(request).Reply(Pack(endpoint_, figures));
  }

 private:
  Endpoint& endpoint_;
  const int index_;
  const ServiceShape shape_;
  std::set<uint64_t> counted_;
  uint64_t repeated_ = 0;
  std::vector<std::pair<Request, const std::byte*>> kept_;
  Session next_;
};

void Serve(Endpoint& endpoint, int index, const ServiceShape& shape, RunOn worker) {
  const auto shard = std::make_shared<Shard>(endpoint, index, shape);
  for (const auto& [id, member] : {std::pair{kCountedEcho, &Shard::CountedEcho},
                                   {kForward, &Shard::Forward},
                                   {kReplyTooMuch, &Shard::ReplyTooMuch},
                                   {kKeep, &Shard::Keep},
                                   {kEchoKept, &Shard::EchoKept},
                                   {kGetFigures, &Shard::GetFigures}}) {
    endpoint.Handle(id, std::bind_front(member, shard));
  }
  endpoint.Handle(kEcho, Echo);
  endpoint.Handle(kWorkerEcho, worker, Echo);
  endpoint.Handle(kFailNotFound, [](Request request) {
    std::move(request).Fail(absl::NotFoundError("no such key"));
  });
  endpoint.Handle(kDropRequest, [](Request) {});
}

}  // namespace

uint32_t PortOf(const std::string& address) {
  return std::stoul(address.substr(address.rfind(':') + 1));
}

std::string WithPort(const std::string& address, uint32_t port) {
  return address.substr(0, address.rfind(':') + 1) + std::to_string(port);
}

TestService::TestService(EndpointOptions options, const ServiceShape& shape, bool own_threads) {
  options.listen = WithPort(options.listen, shape.port);
  options.peer_timeout = std::chrono::seconds(50);
  options.limits.max_message_bytes = shape.max_message_bytes;
  if (own_threads) {
    server_ = Must(Server::Start(
        {.listen = options.listen, .threads = shape.threads, .workers = 2, .endpoint = options},
        [&](Endpoint& endpoint, int shard) { Serve(endpoint, shard, shape, kOnWorker); }));
    return;
  }
  polled_.reserve(shape.threads);
  for (int shard = 0; shard < shape.threads; ++shard) {
    Endpoint& endpoint = polled_.emplace_back(Must(Endpoint::Create(options)));
    Serve(endpoint, shard, shape, kOnDispatchThread);
    options.listen = WithPort(endpoint.address(), PortOf(endpoint.address()) + 1);
  }
}

TestService::~TestService() {
  if (server_) server_->Shutdown(Duration::zero()).IgnoreError();
}

bool TestService::Poll() {
  bool worked = false;
  for (Endpoint& endpoint : polled_) worked |= endpoint.Poll();
  return worked;
}

}  // namespace flit::testing
