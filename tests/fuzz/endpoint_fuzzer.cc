// A live client and a live server, whose session the fuzzer both uses and forges packets into.
// Whatever either is told, each call and stream ends once, memory stays bounded, and all of it
// returns. A quarter of the inputs run with a key, and then nothing forged may have any effect on a
// call.
#include <algorithm>
#include <deque>
#include <vector>

#include "flit/rpc/endpoint.h"
#include "flit/tests/fuzz/forger.h"
#include "flit/tests/fuzz/stream_forger.h"
#include "flit/tests/rpc/security/test_keys.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr Limits kLimits = {.max_message_bytes = 200'000,
                            .window = 8,
                            .max_queued_calls = 16,
                            .max_sessions = 3,
                            .max_active_handlers = 20,
                            .reassembly_bytes = 300'000,
                            .reassembly_bytes_per_session = 150'000,
                            .retained_bytes = 200'000,
                            .retained_bytes_per_session = 300'000,
                            .max_streams = 4,
                            .stream_bytes = 100'000};

constexpr MethodId kCopyBulk = 4;
constexpr size_t kExposedBytes = 9000;

class Harness {
 public:
  explicit Harness(bool keyed) : keys_(keyed ? KeyChoice(KeysNumbered({1})) : KeyChoice()) {
    network_.SetFilter([this](const sim::Datagram& datagram) {
      forger_.Observe(datagram);
      return (std::exchange(losses_, losses_ >> 1) & 1) == 0;
    });
    Require(network_.Drive(server_).ok() && network_.Drive(client_).ok(), "set-up");
    server_.Handle(0, [](Request request) {
      SharedBuf body = request.ShareBody();
      std::move(request).Reply(std::move(body));
    });
    server_.Handle(1, [this](Request request) { held_.push_back(std::move(request)); });
    server_.Handle(2, [](Request request) { std::move(request).Reply(Bytes(150'000)); });
    server_.Handle(kCopyBulk, [](Request request) {
      request.bulk(0).Pull(0, request.Allocate(kExposedBytes), {});
      request.bulk(1).Push(0, Bytes(kExposedBytes));
      std::move(request).Reply();
    });
    server_.HandleStream(kEchoStream, [](ServerStream stream) -> Task<> {
      for (const auto& [key, value] : stream.metadata()) stream.AddReplyMetadata(key, value);
      while (const std::optional<SharedBuf> message = co_await stream.ReadAsync())
        co_await stream.WriteAsync(*message);
      stream.Finish();
    });
  }

  void Step(FuzzInput& input) {
    bool to_server = true;
    std::vector<std::byte> forged;
    switch (input.Take() % 15) {
      case 0:
      case 1:
        return Call(input);
      case 2:
        if (!calls_.empty()) session_.Cancel(calls_[input.Take() % calls_.size()]);
        return;
      case 3:
        return AnswerHeld(input);
      case 4:
        losses_ = input.Take<uint32_t>();
        return;
      case 5:
      case 6:
        return network_.RunFor(Duration(uint64_t{500} << input.Take() % 22));
      case 7:
        if (input.Take() == 0) session_ = client_.Connect("server:1");
        forged = forger_.Mutation(input, to_server);
        break;
      case 12:
      case 13:
      case 14:
        return UseStream(input);
      case 8:
      case 9:
        forged = forger_.ToServer(input);
        break;
      default:
        forged = forger_.ToClient(input);
        to_server = false;
    }
    const std::string& from = to_server ? client_.address() : server_.address();
    const std::string& to = to_server ? server_.address() : client_.address();
    Require(network_.Inject({from, to, forged}).ok(), "set-up");
    network_.RunFor(100ns);
  }

  void CheckBounds() {
    Require(!keys_ || server_.stats().handler_runs <= client_.stats().calls_started,
            "only real calls run");
    for (const EndpointStats& stats : {server_.stats(), client_.stats()}) {
      Require(stats.pool_bytes <= 16 << 20, "the pool is bounded");
      Require(stats.reassembly_bytes <= 500'000, "reassembly is bounded");
      Require(stats.active_handlers <= kLimits.max_active_handlers, "handlers are bounded");
      Require(stats.server_streams <= kLimits.max_streams, "streams are bounded");
      // A waiting reader may also be sent one message of any size.
      Require(stats.stream_bytes <=
                  kLimits.stream_bytes + kLimits.max_streams * kLimits.max_message_bytes,
              "the windows of streams are bounded");
      Require(stats.server_sessions <= kLimits.max_sessions, "sessions are bounded");
    }
  }

  void Finish() {
    network_.RunFor(110ms);
    Require(std::ranges::count(completions_, 1) == std::ssize(completions_),
            "each call completes once, by its deadline");
    for (const Followed& followed : streams_)
      Require(followed.ends == 1, "each stream ends once, by its deadline");
    streams_.clear();
    session_ = {};
    network_.RunFor(3s);
    held_.clear();
    network_.RunFor(1ms);
    for (const EndpointStats& stats : {server_.stats(), client_.stats()}) {
      Require(stats.buffers_in_use + stats.reassembly_bytes + stats.retained_bytes +
                      stats.stream_bytes ==
                  0,
              "all memory returns");
      Require(stats.active_handlers + stats.server_sessions + stats.client_sessions +
                      stats.server_streams + stats.client_streams ==
                  0,
              "all calls, streams and sessions end");
    }
    Require(network_.stats().payloads_changed_early == 0, "no buffer is released early");
    network_.SetFilter(nullptr);
  }

 private:
  // A stream of the client's, and the sizes of its messages that have yet to come back.
  struct Followed {
    ClientStream stream;
    std::deque<size_t> awaited = {};
    int ends = 0;
  };

  // Mapping memory for every payload would take most of the fuzzer's time.
  static SharedBuf Bytes(size_t size) {
    static const SharedBuf kZeros = [] {
      MsgBuf zeros;
      zeros.Resize(250'000);
      std::ranges::fill(zeros, std::byte{0});
      return std::move(zeros).Share();
    }();
    return kZeros.Slice(0, size);
  }

  Endpoint Open(const std::string& host) {
    return Endpoint::Create(
               {.transport = network_.AddHost(host, {.rdma = true}).value().transport(),
                .listen = host + ":1",
                .keys = keys_,
                .default_timeout = 100ms,
                .peer_timeout = 50ms,
                .session_lease = 1s,
                .limits = kLimits,
                .rdma = {.rendezvous_bytes = 100'000, .chunk_bytes = 32 << 10},
                .log = [](LogLevel, std::string_view) {}})
        .value();
  }

  void Call(FuzzInput& input) {
    const uint8_t choice = input.Take();
    CallOptions options;
    if (choice >= 200) options.reply_buffer.Resize(input.Number() % 200'000);
    if (choice % 5 == 4) options.metadata.Add("key", std::string(input.Number() % 20'000, 'v'));
    completions_.push_back(0);
    if (choice % 8 == 7) return CallWithBulk(std::move(options));
    const SharedBuf request = Bytes(input.Number());
    calls_.push_back(session_.Call(choice % 4, request, std::move(options),
                                   [this, index = calls_.size(), request,
                                    echo = choice % 4 == 0](absl::StatusOr<MsgBuf> reply) {
                                     Require(!keys_ || !echo || !reply.ok() ||
                                                 reply->text() == request.text(),
                                             "only real replies arrive");
                                     ++completions_[index];
                                     if (reply.ok()) std::ranges::fill(*reply, std::byte{1});
                                   }));
  }

  // The memory is freed as the call completes, so the sanitizer sees any later use.
  void CallWithBulk(CallOptions options) {
    std::vector<std::byte> source(kExposedBytes, std::byte{7});
    std::vector<std::byte> sink(kExposedBytes);
    options.bulk = {Bulk::Readable(source), Bulk::Writable(sink)};
    calls_.push_back(session_.Call(kCopyBulk, {}, std::move(options),
                                   [this, index = calls_.size(), source = std::move(source),
                                    sink = std::move(sink)](const absl::StatusOr<MsgBuf>&) {
                                     Require(
                                         std::ranges::count(source, std::byte{7}) == kExposedBytes,
                                         "readable memory is never written");
                                     ++completions_[index];
                                   }));
  }

  void UseStream(FuzzInput& input) {
    const uint8_t choice = input.Take();
    if (streams_.empty() || choice >= 230) return OpenStream(/*reads=*/choice % 4 != 3);
    Followed& followed = streams_[input.Take() % streams_.size()];
    if (choice >= 220) return followed.stream.Cancel();
    if (choice >= 200) return followed.stream.CloseWrites();
    const SharedBuf message = Bytes(input.Number());
    if (followed.stream.TryWrite(message)) followed.awaited.push_back(message.size());
  }

  void OpenStream(bool reads) {
    Followed& followed = streams_.emplace_back(Followed{
        session_.OpenStream(kEchoStream, {.timeout = 100ms, .metadata = {{"key", "value"}}})});
    followed.stream.OnEnd([&followed](const absl::Status&) { ++followed.ends; });
    if (!reads) return;
    followed.stream.ReadAll([this, &followed](const std::optional<SharedBuf>& message) {
      if (!keys_) return;
      if (!message)
        return Require(!followed.stream.status().ok() || followed.awaited.empty(),
                       "no message is lost");
      Require(
          !followed.awaited.empty() && message->text() == Bytes(followed.awaited.front()).text(),
          "only real messages arrive, in order");
      followed.awaited.pop_front();
    });
  }

  void AnswerHeld(FuzzInput& input) {
    if (held_.empty()) return;
    std::swap(held_[input.Take() % held_.size()], held_.back());
    held_.back().ShareBody();  // Reads the body, which has to be there still.
    std::move(held_.back()).Reply(Bytes(input.Number()));
    held_.pop_back();
  }

  const KeyChoice keys_;
  sim::Network network_ = sim::Network::Create().value();
  Forger forger_;
  uint32_t losses_ = 0;  // A bit for each of the next packets.
  std::vector<int> completions_;
  std::vector<CallId> calls_;
  std::vector<Request> held_;
  std::deque<Followed> streams_;
  Endpoint server_ = Open("server");
  Endpoint client_ = Open("client");
  Session session_ = client_.Connect("server:1");
};

}  // namespace
}  // namespace flit::testing

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  flit::testing::FuzzInput input(data, size);
  flit::testing::Harness harness(/*keyed=*/input.Take() % 4 == 1);
  while (!input.empty()) {
    harness.Step(input);
    harness.CheckBounds();
  }
  harness.Finish();
  return 0;
}
