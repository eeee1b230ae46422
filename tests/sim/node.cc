#include "flit/tests/sim/node.h"

#include <cstring>

#include "flit/tests/rpc/pattern.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr MethodId kMethod = 1;
constexpr Duration kDeadlineSlack = 1ms;

// Some calls have this both ways; in a flood, fewer.
Metadata MetadataOf(uint64_t id) {
  if (id % (id < 2000 ? 7 : 1001) != 0) return {};
  return {{"id", std::to_string(id)}, {"pad", std::string(id % 49 == 0 ? 9000 : id % 50, 'm')}};
}

}  // namespace

Node::Node(Stage& stage, std::vector<sim::Host> hosts, EndpointOptions options)
    : stage_(stage),
      dice_(stage.dice),
      ledger_(stage.ledger),
      hosts_(std::move(hosts)),
      options_(std::move(options)) {}

void Node::Boot() {
  stopping_ = false;
  endpoint_ = Endpoint::Create(options_).value();
  ledger_.Require(stage_.network.Drive(*endpoint_).ok(), "the network cannot drive an endpoint");
  endpoint_->Handle(kMethod, [this](Request request) { Serve(std::move(request)); });
  endpoint_->HandleStream(StreamPlay::kMethod, [this, &endpoint = *endpoint_](ServerStream stream) {
    stage_.streams.Serve(endpoint, std::move(stream));
  });
  sessions_.clear();
  for (const std::string& address : stage_.addresses) {
    sessions_.push_back(endpoint_->Connect(address));
  }
}

// Sessions and silent requests are left to outlive the endpoint.
void Node::Stop() {
  stopping_ = true;
  const EndpointStats stats = endpoint_->stats();
  ScenarioResult& result = ledger_.result;
  result.retransmits += stats.retransmits;
  result.rdma_bytes += stats.rdma.bytes_read + stats.rdma.bytes_written;
  result.rdma_evictions += stats.rdma.connections_evicted;
  result.rdma_failures += stats.rdma.connections_broken;
  result.rail_failures += stats.rail_failures;
  endpoint_.reset();
}

void Node::ReplaceSession(size_t peer) {
  sessions_[peer] = endpoint_->Connect(stage_.addresses[peer]);
}

void Node::StartCalls(uint64_t count) {
  for (uint64_t i = 0; i < count; ++i) StartRandomCall();
}

void Node::OpenStream() {
  stage_.streams.Open(*endpoint_, sessions_[dice_.Below(sessions_.size())], stage_.largest_message,
                      stage_.mild);
}

void Node::CallEveryone() {
  for (size_t peer = 0; peer < sessions_.size(); ++peer) {
    Start(peer, {.payload_size = 5000, .reply_size = 5000, .must_succeed = true}, {}, {});
  }
}

uint32_t Node::RandomSize() {
  if (dice_.Chance(0.9)) return dice_.Scale(400) - 1;
  if (dice_.Chance(0.95)) return dice_.Below(10'000);
  return dice_.Below(stage_.largest_message);
}

Ledger::Entry Node::RandomCall(bool nested) {
  Ledger::Entry entry{.payload_size = RandomSize(), .reply_size = RandomSize()};
  if (dice_.Chance(0.3)) {
    using enum Behaviour;
    entry.behaviour = dice_.OneOf({kSlow, kSlow, kSlow, kNested, kNested, kFail, kDrop,
                                   kUnknownMethod, nested ? kReply : kSilent});
  } else if (dice_.Chance(0.03)) {
    entry.behaviour = Behaviour::kBulk;
    entry.bulk_size =
        dice_.Chance(0.3) ? dice_.Below(stage_.largest_message) : dice_.Scale(20'000) - 1;
  }
  return entry;
}

void Node::StartRandomCall() {
  if (stopping_ || stage_.calls_left == 0) return;
  --stage_.calls_left;
  if (stage_.plain_share != 0 && dice_.Chance(stage_.plain_share)) return StartPlainCall();
  Ledger::Entry entry = RandomCall(/*nested=*/false);
  const bool cancel = dice_.Chance(entry.behaviour == Behaviour::kBulk ? 0.2 : 0.05);
  const bool hurried = dice_.Chance(0.1) || entry.behaviour == Behaviour::kSilent;
  // Without a timeout, nothing but the protocol itself can end the call.
  CallOptions options{.timeout = hurried ? dice_.Time(20ms) : kForever};
  if (hurried && stage_.mild) entry.due = endpoint_->Now() + *options.timeout + kDeadlineSlack;
  entry.must_succeed = stage_.mild && !cancel && !hurried &&
                       (entry.behaviour == Behaviour::kReply ||
                        entry.behaviour == Behaviour::kSlow || entry.behaviour == Behaviour::kBulk);
  if (dice_.Chance(0.03)) options.reply_buffer = Buffer(RandomSize());

  const size_t peer = dice_.Below(sessions_.size());
  const CallId id = Start(peer, entry, std::move(options), [this, peer](const absl::Status&) {
    if (!stage_.mild && !stopping_ && dice_.Chance(0.0005)) ReplaceSession(peer);
    if (dice_.Chance(0.7)) StartRandomCall();
  });
  if (cancel) {
    endpoint_->RunAfter(dice_.Time(2ms), [this, peer, id] {
      if (peer < sessions_.size()) sessions_[peer].Cancel(id);
    });
  }
}

void Node::StartPlainCall() {
  const uint64_t roll = dice_.Below(1 << 30);
  const Ledger::Entry entry = {.payload_size = static_cast<uint32_t>(roll % 32),
                               .reply_size = static_cast<uint32_t>(roll / 32 % 32),
                               .must_succeed = stage_.mild};
  const uint64_t id = ledger_.Add(entry);
  MsgBuf request = endpoint_->Allocate(sizeof(id) + entry.payload_size);
  std::memcpy(request.data(), &id, sizeof(id));
  FillPattern(std::span(request).subspan(sizeof(id)), id);
  sessions_[roll / 1024 % sessions_.size()].Call(
      kMethod, std::move(request), {.timeout = kForever, .metadata = MetadataOf(id)},
      [this, id](const absl::StatusOr<MsgBuf>& reply) {
        ledger_.OnCompleted(id, reply, stage_.network.Now());
        if (reply.ok() && id % 16 != 0) StartRandomCall();
      });
}

CallId Node::Start(size_t peer, Ledger::Entry entry, CallOptions options,
                   Function<void(const absl::Status&)> then) {
  entry.starting = true;
  const uint64_t id = ledger_.Add(entry);
  const bool prefixed = dice_.Chance(0.3);
  MsgBuf head = Buffer(sizeof(id) + (prefixed ? 0 : entry.payload_size));
  std::memcpy(head.data(), &id, sizeof(id));
  MsgBuf payload = prefixed ? Buffer(entry.payload_size) : MsgBuf();
  FillPattern(prefixed ? std::span(payload) : std::span(head).subspan(sizeof(id)), id);

  auto exposed =
      entry.behaviour == Behaviour::kBulk ? stage_.bulk.Expose(id, *endpoint_, options) : nullptr;
  options.metadata = MetadataOf(id);
  auto echoed = options.metadata.empty() ? nullptr : std::make_unique<Metadata>();
  options.reply_metadata = echoed.get();
  const CallId call = sessions_[peer].Call(
      entry.behaviour == Behaviour::kUnknownMethod ? kMethod + 1 : kMethod,
      prefixed ? Message(std::move(head), std::move(payload).Share()) : Message(std::move(head)),
      std::move(options),
      [this, id, then = std::move(then), echoed = std::move(echoed),
       exposed = std::move(exposed)](absl::StatusOr<MsgBuf> reply) mutable {
        if (exposed != nullptr) stage_.bulk.OnCompleted(id, std::move(exposed), reply.ok());
        ledger_.Require(echoed == nullptr || !reply.ok() || *echoed == MetadataOf(id),
                        "a reply's metadata is wrong", id);
        ledger_.OnCompleted(id, reply, stage_.network.Now());
        if (then) then(reply.status());
      });
  ledger_[id].starting = false;
  return call;
}

// Sometimes gives the application's own memory, and overwrites it on release to catch late reads.
MsgBuf Node::Buffer(size_t size) {
  if (size == 0 || !dice_.Chance(size > 256 ? 0.2 : 0.01)) return endpoint_->Allocate(size);
  auto memory = std::make_unique<std::vector<std::byte>>(size);
  const std::span<std::byte> bytes = *memory;
  ++stage_.wrapped_buffers;
  return endpoint_->RegisterMemory(bytes, dice_.OneOf({Pinning::kWhole, Pinning::kOnDemand}))
      .value()
      .Wrap(bytes,
            [&stage = stage_, memory = std::move(memory)] {
              // Through a volatile pointer, or the compiler drops a store to dying memory.
              void* (*volatile ruin)(void*, int, size_t) = std::memset;
              ruin(memory->data(), 0xDD, memory->size());
              --stage.wrapped_buffers;
            })
      .value();
}

void Node::Serve(Request request) {
  const std::optional<uint64_t> id = ledger_.CheckBody(request.body());
  if (!id) return;
  ledger_.OnHandlerRun(*id);
  ledger_.Require(request.metadata() == MetadataOf(*id), "a request's metadata is wrong", id);
  for (const auto& [key, value] : MetadataOf(*id)) request.AddReplyMetadata(key, value);
  switch (ledger_[*id].behaviour) {
    case Behaviour::kReply:
      return Reply(std::move(request));
    case Behaviour::kSlow:
      endpoint_->RunAfter(dice_.Time(30ms), [this, request = std::move(request)]() mutable {
        Reply(std::move(request));
      });
      return;
    case Behaviour::kSilent:
      return silent_.push_back(std::move(request));
    case Behaviour::kFail:
      return std::move(request).Fail(absl::AbortedError(std::string(dice_.Scale(2000), 'x')));
    case Behaviour::kNested: {
      if (sessions_.empty()) return;
      CallOptions options = {.timeout = 2s, .deadline = request.deadline()};
      if (dice_.Chance(0.5)) options = {.timeout = 2s, .parent = request};
      Start(dice_.Below(sessions_.size()), RandomCall(/*nested=*/true), std::move(options),
            [this, request = std::move(request)](const absl::Status& status) mutable {
              if (!status.ok()) return std::move(request).Fail(status);
              Reply(std::move(request));
            });
      return;
    }
    case Behaviour::kBulk:
      return stage_.bulk.Serve(*id, std::move(request), [this](Request served) {
        if (!stopping_) Reply(std::move(served));
      });
    case Behaviour::kUnknownMethod:
      return ledger_.Require(false, "a call reached the wrong handler", id);
    case Behaviour::kDrop:
      return;
  }
}

void Node::Reply(Request request) {
  // A body must stay intact however long its request is held.
  const std::optional<uint64_t> id = ledger_.CheckBody(request.body());
  if (!id) return;
  const uint32_t size = ledger_[*id].reply_size;
  absl::StatusOr<MsgBuf> reply =
      dice_.Chance(0.5) ? request.TryAllocate(size) : absl::StatusOr<MsgBuf>(Buffer(size));
  if (!reply.ok()) return std::move(request).Fail(reply.status());
  FillPattern(*reply, Ledger::ReplySeed(*id));
  std::move(request).Reply(*std::move(reply));
}

void Node::CheckBounds() {
  const EndpointStats stats = endpoint_->stats();
  const Limits& limits = options_.limits;
  // Requests and replies have a budget each, and each of its two shares admits one message of any
  // size.
  const size_t reassembly = 2 * (limits.reassembly_bytes + 2 * limits.max_message_bytes);
  ledger_.Require(stats.reassembly_bytes <= reassembly, "reassembly memory is past its budget");
  ledger_.Require(stats.active_handlers <= limits.max_active_handlers, "too many active handlers");
  ledger_.Require(stats.server_streams <= limits.max_streams, "too many streams");
  ledger_.Require(stats.server_sessions <= limits.max_sessions, "too many sessions");
  ledger_.Require(stats.rdma.connections <= options_.rdma.max_connections, "too many connections");
  ledger_.Require(stats.registrations.entries <= options_.rdma.cache_entries &&
                      stats.registrations.bytes <= options_.rdma.cache_bytes,
                  "the registration cache is past its limits");
  for (const Session& session : sessions_) {
    ledger_.Require(session.stats().calls_in_flight <= limits.window, "calls past the window");
  }
}

void Node::CheckNothingIsHeld() {
  const EndpointStats stats = endpoint_->stats();
  ledger_.Require(stats.calls_started == stats.calls_succeeded + stats.calls_failed,
                  "the counts of calls do not add up");
  ledger_.Require(stats.active_handlers == 0, "a server still has active calls");
  ledger_.Require(stats.client_streams + stats.server_streams == 0, "streams are still open");
  ledger_.Require(stats.stream_bytes + stats.stream_queued_bytes == 0,
                  "memory is still set aside for streams");
  ledger_.Require(stats.retained_bytes == 0, "a server still retains replies");
  ledger_.Require(stats.reassembly_bytes == 0, "reassembly memory is still reserved");
  ledger_.Require(stats.buffers_in_use == 0, "buffers are still in use");
  ledger_.Require(stats.registrations.entries == 0, "a registration outlived its region");
  for (const Session& session : sessions_) {
    const SessionStats state = session.stats();
    ledger_.Require(state.bytes_in_flight == 0, "credits did not return");
    ledger_.Require(state.calls_in_flight + state.backlog == 0, "slots did not return");
  }
}

}  // namespace flit::testing
