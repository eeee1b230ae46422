#include "flit/tests/sim/stream_play.h"

#include <string>
#include <utility>

#include "absl/strings/cord.h"
#include "flit/tests/rpc/pattern.h"

namespace flit::testing {
namespace {

constexpr char kPlannedPayload[] = "test/stream";

uint64_t MessageSeed(uint64_t stream, int side, uint32_t index) {
  uint64_t bits = (stream << 33 | uint64_t{index} << 1 | side) * 0x9E37'79B9'7F4A'7C15;
  bits = (bits ^ bits >> 29) * 0xBF58'476D'1CE4'E5B9;
  return bits ^ bits >> 32;
}

// One message in four may be as large as `largest`.
size_t MessageSize(uint64_t seed, uint32_t largest) {
  return (seed >> 8) % (seed % 4 == 0 ? largest + 1 : std::min(largest + 1, 200U));
}

}  // namespace

void StreamPlay::Require(bool holds, const char* otherwise, const Script& script) {
  if (!holds)
    ledger_.Require(false, (otherwise + (", in stream " + std::to_string(script.id))).c_str());
}

StreamPlay::Part StreamPlay::RandomPart(uint32_t largest_message) {
  using namespace std::chrono_literals;
  const uint32_t largest = dice_.OneOf({0U, 40U, 40U, 2000U, 2000U, 12'000U, largest_message});
  const uint32_t messages = dice_.Scale(largest <= 40 ? 300 : largest <= 2000 ? 80 : 12) - 1;
  return {.messages = messages,
          .largest = largest,
          .pause_chance = dice_.OneOf({0.0, 1.0, 4.0}) / (messages + 8),
          .longest_pause = dice_.OneOf<Duration>({100us, 100us, 5ms, 5ms, 2s}),
          .uses_callbacks = dice_.Chance(0.5)};
}

void StreamPlay::Open(Endpoint& endpoint, Session& session, uint32_t largest_message,
                      bool is_mild) {
  using enum Twist;
  using namespace std::chrono_literals;
  const Twist twist =
      dice_.Chance(0.6)
          ? kNone
          : dice_.OneOf({kFinishEarly, kFail, kRefuse, kClientCancels, kServerCancels, kDeadline});
  Script& script = scripts_.emplace_back(
      Script{.id = scripts_.size(),
             .twist = twist,
             .must_succeed = is_mild && twist <= kFail,
             .parts = {RandomPart(largest_message), RandomPart(largest_message)}});
  ++ledger_.result.streams;
  StreamOptions options = {.metadata = {{"stream", std::to_string(script.id)}}};
  if (twist == kDeadline) options.timeout = dice_.Time(20ms);
  const auto actor = std::make_shared<Actor>(Actor{script, kClient, endpoint, presence_});
  actor->client = session.OpenStream(kMethod, std::move(options));
  Begin(actor);
}

void StreamPlay::Serve(Endpoint& endpoint, ServerStream stream) {
  const uint64_t id = std::stoull(std::string(stream.metadata().Get("stream").value()));
  Script& script = scripts_.at(id);
  Require(!std::exchange(script.has_run, true), "a stream's handler ran twice", script);
  if (script.twist == Twist::kRefuse) return stream.Refuse(absl::PermissionDeniedError("refused"));
  const std::optional<absl::Status>& clients = script.parts[kClient].outcome;
  Require(!clients || MayHaveRun(*clients), "a stream ran after it was said not to", script);
  stream.AddReplyMetadata("first", std::to_string(id));
  Begin(
      std::make_shared<Actor>(Actor{script, kServer, endpoint, presence_, {}, std::move(stream)}));
}

void StreamPlay::Begin(const SharedActor& actor) {
  using namespace std::chrono_literals;
  ++open_[actor->side];
  actor->stream().OnEnd([this, actor](const absl::Status& status) { OnEnd(*actor, status); });
  if (actor->script.twist ==
      (actor->side == kClient ? Twist::kClientCancels : Twist::kServerCancels)) {
    if (dice_.Chance(0.1)) actor->stream().Cancel();
    actor->endpoint.RunAfter(dice_.Time(5ms), [actor] { actor->stream().Cancel(); });
  }
  if (!actor->own().uses_callbacks) {
    actor->endpoint.Spawn(WriteAll(actor));
    return actor->endpoint.Spawn(ReadAll(actor));
  }
  WriteSome(actor);
  if (actor->own().pause_chance != 0) return ReadOne(actor);
  actor->stream().ReadAll(
      [this, actor](const std::optional<SharedBuf>& message) { OnRead(*actor, message); });
}

std::optional<Duration> StreamPlay::Pause(const Part& part) {
  if (!dice_.Chance(part.pause_chance)) return std::nullopt;
  return dice_.Time(part.longest_pause);
}

Message StreamPlay::NextMessage(const Actor& actor) {
  const uint64_t seed = MessageSeed(actor.script.id, actor.side, actor.own().written);
  MsgBuf bytes = actor.stream().Allocate(MessageSize(seed, actor.own().largest), kUninitialized);
  FillPattern(bytes, seed);
  if (seed % 3 != 0) return bytes;
  const size_t split = std::min<size_t>(bytes.size(), 5);
  MsgBuf prefix = actor.stream().Copy(std::span(bytes).first(split));
  return {std::move(prefix), std::move(bytes).Share().Slice(split)};
}

Task<> StreamPlay::WriteAll(SharedActor actor) {
  for (Part& own = actor->own(); own.written != own.messages;) {
    if (const std::optional<Duration> pause = Pause(own)) co_await actor->endpoint.Sleep(*pause);
    Task<bool> write = actor->stream().WriteAsync(NextMessage(*actor));
    ++own.written;
    if (!co_await write) co_return;
  }
  OnWroteAll(*actor);
}

void StreamPlay::WriteSome(const SharedActor& actor) {
  for (Part& own = actor->own(); own.written != own.messages; ++own.written) {
    if (const std::optional<Duration> pause = Pause(own)) {
      actor->endpoint.RunAfter(*pause, [this, actor] { WriteSome(actor); });
      return;
    }
    if (actor->stream().TryWrite(NextMessage(*actor))) continue;
    return actor->stream().OnWritable([this, actor](bool is_open) {
      if (is_open) WriteSome(actor);
    });
  }
  OnWroteAll(*actor);
}

Task<> StreamPlay::ReadAll(SharedActor actor) {
  while (!actor->own().has_stopped_reading) {
    if (const std::optional<Duration> pause = Pause(actor->own()))
      co_await actor->endpoint.Sleep(*pause);
    const std::optional<SharedBuf> message = co_await actor->stream().ReadAsync();
    OnRead(*actor, message);
  }
}

void StreamPlay::ReadOne(const SharedActor& actor) {
  actor->stream().Read([this, actor](const std::optional<SharedBuf>& message) {
    OnRead(*actor, message);
    if (!message) return;
    const std::optional<Duration> pause = Pause(actor->own());
    if (!pause) return ReadOne(actor);
    actor->endpoint.RunAfter(*pause, [this, actor] { ReadOne(actor); });
  });
}

void StreamPlay::OnWroteAll(Actor& actor) {
  actor.own().has_written_all = true;
  actor.side == kClient ? actor.client.CloseWrites() : FinishIfDue(actor);
}

void StreamPlay::OnRead(Actor& actor, const std::optional<SharedBuf>& message) {
  const Script& script = actor.script;
  Part& own = actor.own();
  const Part& peer = actor.peer();
  Require(!own.has_stopped_reading, "a reader was called after its last time", script);
  if (message) {
    const uint64_t seed = MessageSeed(script.id, 1 - actor.side, own.read);
    Require(++own.read <= peer.written, "a message was read that was not written", script);
    Require(message->size() == MessageSize(seed, peer.largest) && HasPattern(*message, seed),
            "a message is damaged, repeated or out of order", script);
    Require(actor.side == kServer || own.read != 1 || actor.client.reply_metadata().Get("first"),
            "a first message came without its metadata", script);
    ++ledger_.result.stream_messages;
    return;
  }
  own.has_stopped_reading = true;
  const absl::Status status = actor.stream().status();
  // A handler that has finished has no claim to the rest.
  const bool is_whole = actor.side == kServer ? !actor.stream().ended()
                                              : status.ok() || status.GetPayload(kPlannedPayload);
  Require(!is_whole || (peer.has_written_all && own.read == peer.messages),
          "a stream seemed whole, but messages are missing", script);
  if (actor.side == kServer) FinishIfDue(actor);
}

void StreamPlay::FinishIfDue(Actor& actor) {
  const Script& script = actor.script;
  if (!actor.own().has_written_all) return;
  if (!actor.own().has_stopped_reading && script.twist != Twist::kFinishEarly) return;
  absl::Status status;
  if (script.twist == Twist::kFail) {
    status = absl::NotFoundError("as planned");
    status.SetPayload(kPlannedPayload, absl::Cord(absl::string_view(std::to_string(script.id))));
  }
  actor.server.AddReplyMetadata("last", "");
  actor.server.Finish(status);
}

void StreamPlay::OnEnd(Actor& actor, const absl::Status& status) {
  Require(!actor.own().outcome, "a stream ended twice", actor.script);
  Require(actor.stream().ended() && actor.stream().status() == status,
          "a stream's status is not what its end was told", actor.script);
  actor.own().outcome = status;
  --open_[actor.side];
  uint64_t& history = ledger_.result.history;
  history = history * 31 + actor.script.id + actor.endpoint.Now().time_since_epoch().count();
  if (actor.side == kClient) CheckClientsOutcome(actor, status);
}

void StreamPlay::CheckClientsOutcome(const Actor& actor, const absl::Status& status) {
  const Script& script = actor.script;
  Require(MayHaveRun(status) || !script.has_run || script.twist == Twist::kRefuse,
          "a stream that ran was said not to", script);
  const bool is_handlers = status.ok() || status.GetPayload(kPlannedPayload).has_value();
  if (script.must_succeed && !is_handlers)
    Require(false, ("a stream failed under packet faults alone: " + status.ToString()).c_str(),
            script);
  if (!is_handlers) return;
  ++ledger_.result.streams_finished;
  const Metadata expected = {{"first", std::to_string(script.id)}, {"last", ""}};
  Require(actor.peer().outcome.value_or(status) == status &&
              status.ok() != (script.twist == Twist::kFail),
          "the client's outcome is not the handler's", script);
  Require(actor.client.reply_metadata() == expected, "a stream's reply metadata is wrong", script);
}

}  // namespace flit::testing
