#include "flit/tests/sim/scenario.h"

#include <algorithm>
#include <deque>
#include <vector>

#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/sim/node.h"
#include "flit/tests/sim/nonce_watch.h"

namespace flit::testing {
namespace {

using namespace std::chrono_literals;

constexpr Duration kLongestLease = 20s;

class Scenario {
 public:
  Scenario(uint64_t seed, Story story)
      : stage_{.network = MakeNetwork(seed), .dice = Dice(seed)},
        network_(stage_.network),
        dice_(stage_.dice),
        ledger_(stage_.ledger),
        is_short_(story == Story::kShort) {
    if (seed % 4 == 0) AddKey(keys_.emplace(), ++newest_key_);
    Watch(/*capture=*/false);
    stage_.mild = dice_.Chance(0.35);
    stage_.largest_message = is_short_ ? dice_.OneOf({20'000, 20'000, 100'000})
                                       : dice_.OneOf({20'000, 100'000, 100'000, 400'000});
    stage_.calls_left = is_short_ ? 8 : 1000;
    if (story == Story::kFlood) {
      stage_.calls_left = 200'000;
      stage_.plain_share = 0.995;
    }
    rdma_ = dice_.Chance(0.5);
    least_rails_ = dice_.OneOf({1, 1, 2});
    most_rails_ = dice_.OneOf({least_rails_, least_rails_, size_t{3}});
    const uint64_t count = is_short_ ? 2 : 2 + dice_.Below(dice_.Chance(0.9) ? 4 : 11);
    for (uint64_t i = 0; i < count; ++i) AddNode("n" + std::to_string(i));
    for (Node& node : nodes_) node.Boot();
  }

  ScenarioResult Run() {
    if (is_short_) ChangeFaults();
    while (stage_.calls_left != 0 && !ledger_.violated()) {
      if (dice_.Chance(0.15)) ChangeFaults();
      if (dice_.Chance(0.2)) SendStrayPackets();
      if (!stage_.mild && dice_.Chance(0.25)) Disrupt();
      if (least_rails_ > 1 && dice_.Chance(is_short_ ? 0.1 : 0.2)) CutOneRail();
      if (keys_ && dice_.Chance(is_short_ ? 0.3 : 0.02)) RotateKeys();
      AnyNode().StartCalls(BurstSize());
      if (is_short_ || dice_.Chance(stage_.plain_share == 0 ? 0.5 : 0.02)) AnyNode().OpenStream();
      network_.RunFor(dice_.Time(dice_.Chance(0.97) ? Duration(3ms) : Duration(3s)));
      for (Node& node : nodes_) node.CheckBounds();
    }
    if (stage_.mild) AwaitCalls("a call or stream hangs under packet faults alone");
    Recover();
    network_.SetFilter(nullptr);
    for (Node& node : nodes_) node.Stop();
    stage_.bulk.CheckReturnedMemory();
    ledger_.Require(stage_.intercepted == 0, "an interceptor never learnt of an outcome");
    ledger_.Require(stage_.wrapped_buffers == 0, "application memory was never released");
    ledger_.Require(network_.stats().payloads_changed_early == 0,
                    "a buffer was released while the NIC still needed it");
    return ledger_.result;
  }

 private:
  struct Captured {
    std::string from;
    std::string to;
    std::vector<std::byte> bytes;
  };

  static sim::Network MakeNetwork(uint64_t seed) {
    const size_t buffer = Dice(~seed).OneOf({100'000, 1'000'000, 12'000'000});
    return sim::Network::Create({.seed = seed, .switch_buffer_bytes = buffer}).value();
  }

  // A flood mostly lets its backlog drain, or most of its calls would only be refused.
  uint64_t BurstSize() {
    if (stage_.plain_share == 0) return is_short_ ? 1 : dice_.Scale(60);
    return ledger_.pending() < 1000 || dice_.Chance(0.1) ? dice_.Scale(3000) : 0;
  }

  Node& AnyNode() { return nodes_[dice_.Below(nodes_.size())]; }

  const sim::Host& AnyHost(const Node& node) {
    return node.hosts()[dice_.Below(node.hosts().size())];
  }

  sim::Host AddHost(const std::string& name) {
    return network_
        .AddHost(name, {.link = {dice_.OneOf({1e9, 25e9, 100e9}), dice_.Time(100us)},
                        .mtu = dice_.OneOf({512U, 1024U, 1472U, 4096U, 4096U, 8972U, 65'507U}),
                        .rack = static_cast<uint32_t>(dice_.Below(2)),
                        .transmit_queue = dice_.OneOf({2U, 32U, 256U}),
                        .receive_queue = dice_.OneOf({16U, 4096U}),
                        .rdma = rdma_ && dice_.Chance(0.9),
                        .reports_closed_ports = dice_.Chance(0.5)})
        .value();
  }

  void AddNode(const std::string& name) {
    std::vector<sim::Host> hosts = {AddHost(name)};
    EndpointOptions options{.transport = hosts[0].transport(),
                            .listen = name + ":1",
                            .peer_timeout = 15s,
                            .session_lease = kLongestLease,
                            .log = [](LogLevel, std::string_view) {}};
    std::string address = options.listen;
    for (size_t rails = least_rails_ + dice_.Below(most_rails_ - least_rails_ + 1);
         hosts.size() < rails;) {
      const sim::Host& host =
          hosts.emplace_back(AddHost(name + "r" + std::to_string(hosts.size())));
      options.rails.push_back({host.transport(), host.name() + ":1"});
      address += "," + options.rails.back().address;
    }
    options.rdma = {.rendezvous_bytes = dice_.OneOf({100U, 4000U, 65'536U}),
                    .chunk_bytes = dice_.OneOf({4096U, 262'144U}),
                    .max_connections = dice_.OneOf({1U, 2U, 256U, 256U}),
                    .cache_entries = dice_.OneOf({0U, 2U, 1024U}),
                    .cache_bytes = dice_.OneOf({30'000U, 1U << 30})};
    if (keys_) options.keys = *keys_;
    Limits& limits = options.limits;
    // These two make calls wait, but never fail.
    limits.reassembly_bytes = dice_.OneOf({50'000, 500'000, 1 << 30});
    limits.reassembly_bytes_per_session = dice_.OneOf({20'000, 200'000, 1 << 28});
    limits.max_message_bytes = 1 << 20;
    if (dice_.Chance(0.1)) options.congestion.session_limit_bits_per_s = dice_.OneOf({1e7, 1e9});
    if (dice_.Chance(0.2)) options.congestion.receive_budget_bytes = dice_.OneOf({2000, 20'000});
    options.congestion.enabled = dice_.Chance(0.9);
    const auto mostly = [&] { return dice_.Chance(0.95); };
    options.shortcuts = {mostly(), mostly(), mostly(), mostly(), mostly(), mostly()};
    limits.stream_bytes = dice_.OneOf({0, 100'000, 1 << 28});
    if (dice_.Chance(0.3)) options.interceptors.client = {CountIntercepted()};
    if (!stage_.mild) {
      if (dice_.Chance(0.1)) limits.max_streams = 2;
      options.peer_timeout = dice_.OneOf<Duration>({50ms, 500ms, 5s});
      options.session_lease = dice_.OneOf<Duration>({1s, 4s, kLongestLease});
      limits.window = dice_.OneOf({1, 4, 32, 1024, 1024});
      if (dice_.Chance(0.2)) limits.max_message_bytes = 50'000;
      if (dice_.Chance(0.2)) limits.max_queued_calls = 20;
      if (dice_.Chance(0.2)) limits.max_active_handlers = 30;
      if (dice_.Chance(0.2)) limits.retained_bytes = 150'000;
      if (dice_.Chance(0.2)) limits.retained_bytes_per_session = 30'000;
      if (dice_.Chance(0.2)) limits.pool_bytes = 600'000;
    }
    stage_.addresses.push_back(address);
    nodes_.emplace_back(stage_, std::move(hosts), std::move(options));
  }

  Interceptor CountIntercepted() {
    return [this](CallInfo& call) {
      ++stage_.intercepted;
      call.OnEnd([this](CallInfo&, const absl::Status&, Duration) { --stage_.intercepted; });
      return absl::OkStatus();
    };
  }

  // Every session still has the other of its first two rails.
  void CutOneRail() {
    network_.Heal();
    const size_t rail = dice_.Below(2);
    const double share = dice_.OneOf({0.0, 0.5, 1.0});
    for (const Node& from : nodes_) {
      for (const Node& to : nodes_) {
        if (dice_.Chance(share)) network_.Block(from.hosts()[rail], to.hosts()[rail]);
      }
    }
    if (dice_.Chance(0.5)) ChangeFaults();
  }

  void ChangeFaults() {
    const auto maybe = [&](double most) { return dice_.Chance(0.5) ? most / dice_.Scale(100) : 0; };
    const sim::Faults faults{
        .loss = maybe(0.2),
        .loss_burst = maybe(0.005),
        .burst_length = static_cast<uint32_t>(dice_.Scale(stage_.mild ? 20 : 200)),
        .duplication = maybe(0.2),
        .reordering = maybe(0.3),
        .reorder_delay = dice_.Time(1ms),
        .long_delay = maybe(0.02),
        .longest_delay = dice_.Time(30s),
        .path_mtu = dice_.OneOf({1200U, 1500U, UINT32_MAX, UINT32_MAX}),
        .rdma_failure = maybe(0.3)};
    ledger_.Require(network_.SetFaults(faults).ok(), "the faults are invalid");
    // Looking at every packet is slow, so only some phases capture packets for replay.
    Watch(!dice_.Chance(0.7) || captured_.empty());
  }

  void RotateKeys() {
    AddKey(*keys_, ++newest_key_);
    if (!stage_.mild && dice_.Chance(0.5)) keys_->Remove(keys_->names().front()).IgnoreError();
  }

  void Watch(bool capture) {
    if (!capture && !keys_) return network_.SetFilter(nullptr);
    network_.SetFilter([this, capture](const sim::Datagram& datagram) {
      if (keys_) nonces_.Check(datagram.bytes, ledger_);
      if (capture && captured_.size() < 200 && (datagram.bytes.size() < 100 || dice_.Chance(0.2))) {
        captured_.push_back({std::string(datagram.from),
                             std::string(datagram.to),
                             {datagram.bytes.begin(), datagram.bytes.end()}});
      }
      return true;
    });
  }

  // With keys, what someone might send who sees the packets of a session.
  void Forge(Captured& packet) {
    using internal::wire::PacketType;
    const auto type = static_cast<PacketType>(packet.bytes[2]);
    if (type != PacketType::kClientData && type != PacketType::kServerData) return;
    packet.bytes[dice_.Below(packet.bytes.size())] ^= std::byte(1 << dice_.Below(8));
    if (dice_.Chance(0.5)) return;
    packet.bytes.resize(sizeof(internal::wire::Header));
    packet.bytes[2] =
        std::byte(type == PacketType::kClientData ? PacketType::kClientClose : PacketType::kReset);
    packet.bytes[3] = {};
  }

  // Replays, and what someone who cannot see a session's token might send.
  void SendStrayPackets() {
    for (int i = 0; i < 8 && !captured_.empty(); ++i) {
      Captured stray = captured_[dice_.Below(captured_.size())];
      if (keys_ && dice_.Chance(0.4)) {
        Forge(stray);
      } else if (dice_.Chance(0.4)) {
        stray.bytes[8 + dice_.Below(8)] ^= std::byte(1 + dice_.Below(255));
        // A Reset echoes a wrong token, so a second flip of that byte could restore the real one.
        std::fill_n(&stray.bytes[12], 4, std::byte{0xA5});
        stray.bytes[dice_.Below(8)] = std::byte(dice_.Below(20));
        if (dice_.Chance(0.5)) stray.bytes.resize(dice_.Below(stray.bytes.size()));
        stray.to = AnyHost(AnyNode()).name() + ":1";
      }
      ledger_.Require(network_.Inject({stray.from, stray.to, stray.bytes}).ok(), "cannot inject");
    }
  }

  void Disrupt() {
    Node& node = AnyNode();
    const sim::Host& own = AnyHost(node);
    const sim::Host& other = AnyHost(AnyNode());
    switch (dice_.Below(9)) {
      case 0:
        network_.Block(other, own);
        [[fallthrough]];
      case 1:
        return network_.Block(own, other);
      case 2:
        return node.hosts()[0].Pause(dice_.Time(10s));
      case 3:
        return node.ReplaceSession(dice_.Below(nodes_.size()));
      case 4:
        for (const sim::Host& host : node.hosts()) host.Crash();
        return Restart(node);
      case 5:
        node.endpoint().BeginShutdown();
        network_.RunFor(dice_.Time(10ms));
        return Restart(node);
      case 6:
        return node.ReleaseSilentRequests();
      default:
        return network_.Heal();
    }
  }

  void Restart(Node& node) {
    node.Stop();
    if (dice_.Chance(0.5)) network_.RunFor(dice_.Time(100ms));
    node.Boot();
  }

  void AwaitCalls(const char* otherwise) {
    // A request that is held keeps its share of the memory budget, for which others may be waiting.
    const auto are_done = [&] { return ledger_.pending() + stage_.streams.open_clients() == 0; };
    for (int round = 0; round < 600 && !are_done(); ++round) {
      for (Node& node : nodes_) node.ReleaseSilentRequests();
      if (network_.RunUntil(are_done, 500ms)) return;
    }
    ledger_.Require(are_done(), otherwise);
  }

  // A push that the network has long delayed makes its client start one more exchange.
  void AwaitSettlement() {
    const auto calls_started = [&] {
      uint64_t count = 0;
      for (Node& node : nodes_) count += node.endpoint().stats().calls_started;
      return count;
    };
    for (int round = 0; round < 20; ++round) {
      const uint64_t before = calls_started();
      network_.RunFor(1s + kLongestLease / 16);
      if (calls_started() == before) return;
    }
    ledger_.Require(false, "exchanges go on although every stream has ended");
  }

  void Recover() {
    network_.Heal();
    AwaitCalls("a call or stream hangs although the network has healed");
    network_.RunFor(1s + kLongestLease / 16);  // A client settles at most 16 times in a lease.
    for (Node& node : nodes_) node.ReleaseSilentRequests();
    // No client has vanished in a mild run, so nothing may be left for a lease to clear away.
    // But a session that moves to a new key says so only once, in a packet that may be lost.
    if (stage_.mild && newest_key_ <= 1) {
      // Readers may still be pausing over the messages of streams that have ended.
      ledger_.Require(network_.RunUntil([&] { return stage_.streams.actors() == 0; }, 1min),
                      "a stream's reader or writer hangs");
      AwaitSettlement();
      for (Node& node : nodes_) node.CheckNothingIsHeld();
    }
    network_.RunFor(30s + 2 * kLongestLease);  // Past every long delay and lease.
    for (Node& node : nodes_) node.ReleaseSilentRequests();
    for (Node& node : nodes_) {
      node.CallEveryone();
      AwaitCalls("a session does not work again");
      network_.RunFor(100ms);
    }
    ledger_.Require(stage_.streams.open_servers() == 0,
                    "a handler never learnt of its stream's end");
    // Well within the shortest lease: this has to be the protocol's doing, not expiry's.
    network_.RunFor(300ms);
    for (Node& node : nodes_) node.CheckNothingIsHeld();
    for (Node& node : nodes_) node.DropSessions();
    network_.RunFor(2 * kLongestLease);
    for (Node& node : nodes_) {
      const EndpointStats stats = node.endpoint().stats();
      ledger_.Require(stats.client_sessions + stats.server_sessions == 0, "sessions never end");
    }
  }

  Stage stage_;
  sim::Network& network_;
  Dice& dice_;
  Ledger& ledger_;
  const bool is_short_;
  std::vector<Captured> captured_;
  std::optional<Keyring> keys_;
  int newest_key_ = 0;
  bool rdma_ = false;
  size_t least_rails_ = 1;
  size_t most_rails_ = 1;
  NonceWatch nonces_;
  std::deque<Node> nodes_;
};

}  // namespace

ScenarioResult RunScenario(uint64_t seed, Story story) { return Scenario(seed, story).Run(); }

}  // namespace flit::testing
