// The streams of a random scenario: what each end does, and what must hold of them.
#pragma once

#include <array>
#include <cstdint>
#include <deque>
#include <memory>
#include <optional>

#include "flit/rpc/endpoint.h"
#include "flit/tests/sim/dice.h"
#include "flit/tests/sim/ledger.h"

namespace flit::testing {

class StreamPlay {
 public:
  static constexpr MethodId kMethod = 7;

  StreamPlay(Dice& dice, Ledger& ledger) : dice_(dice), ledger_(ledger) {}

  // With `is_mild`, it has to succeed unless one of its ends is to give it up.
  void Open(Endpoint& endpoint, Session& session, uint32_t largest_message, bool is_mild);
  void Serve(Endpoint& endpoint, ServerStream stream);

  // Ends that have yet to learn of their outcome.
  uint64_t open_clients() const { return open_[kClient]; }
  uint64_t open_servers() const { return open_[kServer]; }
  // Ends that are still at work in any way.
  uint64_t actors() const { return presence_.use_count() - 1; }

 private:
  enum Side : uint8_t { kClient, kServer };
  enum class Twist : uint8_t {
    kNone,
    kFinishEarly,  // The handler finishes without waiting for the client's last message.
    kFail,
    kRefuse,
    kClientCancels,
    kServerCancels,
    kDeadline,
  };

  // What one end is to do, and has done.
  struct Part {
    uint32_t messages = 0;
    uint32_t largest = 0;
    double pause_chance = 0;
    Duration longest_pause = {};
    bool uses_callbacks = false;

    uint32_t written = 0;
    uint32_t read = 0;
    bool has_written_all = false;
    bool has_stopped_reading = false;
    std::optional<absl::Status> outcome = {};
  };
  struct Script {
    uint64_t id;
    Twist twist;
    bool must_succeed;
    std::array<Part, 2> parts;
    bool has_run = false;
  };
  // One end at work.
  struct Actor {
    const Stream& stream() const {
      return side == kClient ? static_cast<const Stream&>(client) : server;
    }
    Part& own() const { return script.parts[side]; }
    Part& peer() const { return script.parts[1 - side]; }

    Script& script;
    Side side;
    Endpoint& endpoint;
    std::shared_ptr<int> presence;
    ClientStream client = {};
    ServerStream server = {};
  };
  using SharedActor = std::shared_ptr<Actor>;

  Part RandomPart(uint32_t largest_message);
  void Begin(const SharedActor& actor);
  std::optional<Duration> Pause(const Part& part);
  Message NextMessage(const Actor& actor);
  Task<> WriteAll(SharedActor actor);
  void WriteSome(const SharedActor& actor);
  Task<> ReadAll(SharedActor actor);
  void ReadOne(const SharedActor& actor);
  void OnWroteAll(Actor& actor);
  void OnRead(Actor& actor, const std::optional<SharedBuf>& message);
  void FinishIfDue(Actor& actor);
  void OnEnd(Actor& actor, const absl::Status& status);
  void CheckClientsOutcome(const Actor& actor, const absl::Status& status);
  void Require(bool holds, const char* otherwise, const Script& script);

  Dice& dice_;
  Ledger& ledger_;
  std::deque<Script> scripts_;
  std::array<uint64_t, 2> open_ = {};
  const std::shared_ptr<int> presence_ = std::make_shared<int>();
};

}  // namespace flit::testing
