#include "flit/rpc/runtime/core.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/runtime/health_service.h"
#include "flit/rpc/runtime/inherited.h"
#include "flit/rpc/runtime/unseal.h"
#include "flit/rpc/wire/packet.h"

namespace flit::internal {
namespace {

using wire::PacketType;

constexpr size_t kTimersPerPoll = 256;
// Timers wait for the receive queue to empty, since what they are about to give up on may be in it;
// but a flood must not put them off for ever.
constexpr int kMostPollsWithoutTimers = 64;
// Devices do not signal when they have room again or are done with a payload, so poll this often.
constexpr Duration kDeviceRetry = std::chrono::microseconds(50);
constexpr uint32_t kNearReceivesPerSpin = 64;
constexpr Duration kTrimInterval = std::chrono::seconds(1);
constexpr uint64_t kMostCallsWhileClosing = 1'000'000;

absl::Status EndpointDestroyed() { return absl::CancelledError("the endpoint was destroyed"); }

bool MayUseRdma(const EndpointOptions& options, const RailSet& devices) {
  for (size_t rail = 0; rail < devices.size(); ++rail) {
    if (UsesRdma(options, devices[rail].properties())) return true;
  }
  return false;
}

}  // namespace

Core::Core(const EndpointOptions& options, std::unique_ptr<RailSet> devices,
           std::unique_ptr<Environment> environment, Shard shard)
    : options_(options),
      environment_(std::move(environment)),
      devices_(std::move(devices)),
      transport_(&(*devices_)[0]),
      has_rails_(devices_->size() > 1),
      max_sleep_(devices_->max_sleep()),
      registrations_(*devices_, options.rdma, MayUseRdma(options, *devices_)),
      pool_(BufferPool::Create(&registrations_, options.limits.pool_bytes)),
      inbox_(std::make_shared<Inbox>(*transport_)),
      log_(options.log),
      barrier_(log_, *environment_),
      rails_(*devices_, *environment_, options_, stats_),
      resequencer_(
          timers_, stats_,
          [this](const RxPacket& packet, const BurstTime& time) { DeliverInTurn(packet, time); }),
      handshakes_(
          options_, rails_, *environment_,
          shard.standing->single_port ? std::optional<uint8_t>(shard.thread) : std::nullopt),
      rdma_{{options_, stats_, log_}, registrations_, *pool_, stats_, log_, options.peer_timeout},
      dispatcher_(*this, guard_, clock_, *environment_, *inbox_, barrier_,
                  std::move(shard.workers)),
      server_context_{options_, stats_, *environment_, timers_,      log_,
                      barrier_, *pool_, rdma_,         resequencer_, dispatcher_},
      server_(server_context_, handshakes_, transport_->LocalAddress()),
      client_(options_, stats_, timers_, log_, barrier_, *pool_, rdma_, resequencer_, rails_,
              handshakes_, *environment_,
              [this](CallId call) {
                inbox_->Post([this, call] { client_.CancelIfThere(call); }, Inbox::Sender::kFlit);
              }),
      task_timers_(timers_, barrier_),
      spawned_tasks_(barrier_),
      address_(devices_->LocalAddress()),
      standing_(std::move(shard.standing)) {
  is_plain_ = handshakes_.crypto == nullptr && shortcuts().batched_timestamps;
  if (!options.listen.empty()) ServeHealth(server_context_, *standing_, shard.thread);
  if (rails_.first.near == nullptr) return;
  rails_.first.near->Attach(clock_.published(), [this](bool has_lost_a_server) {
    inbox_->Post(
        [this, has_lost_a_server] {
          if (closing_) return;
          server_.OnRoutesClosed();
          if (has_lost_a_server) client_.OnRoutesClosed();
        },
        Inbox::Sender::kFlit);
  });
}

bool Core::Poll(uint32_t receives) {
  if (std::exchange(in_poll_, true)) [[unlikely]] {
    Die("an endpoint was polled from inside one of its own handlers or callbacks");
  }
  if (handshakes_.crypto != nullptr) [[unlikely]]
    FollowKeys();
  if (client_.has_blocked_sessions()) [[unlikely]]
    client_.RetryBlockedSessions();
  if (has_output()) Flush();

  if (clock_.asleep()) [[unlikely]] {
    const Instant earliest_arrival = devices_->EarliestArrival();
    clock_.OnWake(Now(), earliest_arrival);
    inbox_->OnAwake();
  }
  BurstTime time = clock_.BeginPoll(Now(), [this](Duration gap) { dispatcher_.OnGap(gap); });
  time.rail = &rails_.first;
  bool worked = false;
  bool drained = true;
  do {
    const RxBurst burst = transport_->Receive();
    drained = burst.drained;
    worked = !burst.packets.empty();
    if (worked) Receive(burst, time);
  } while (!worked && --receives != 0);
  if (has_rails_) [[unlikely]]
    worked |= PollFurtherRails(time, drained);
  if (drained) clock_.OnDrained();

  if (time.rail->writer.holds_payloads()) [[unlikely]]
    time.rail->writer.Reclaim(/*force=*/!worked);
  worked |= RunDeferredWork(time.now, drained);
  if (has_output()) Flush();
  in_poll_ = false;
  if (dispatcher_.is_behind()) [[unlikely]]
    worked |= WorkOffBacklog();
  return worked;
}

// Reads packets and runs waiting calls in turn. It ends after as many calls as waited at first, so
// that a poll still returns under endless load.
[[gnu::noinline]] bool Core::WorkOffBacklog() {
  if (std::exchange(working_off_backlog_, true)) return false;
  bool worked = false;
  std::optional<size_t> left;
  while (true) {
    for (int i = 0; i < kMostPollsWithoutTimers && !clock_.is_drained(); ++i) worked |= Poll();
    if (!left) left = dispatcher_.backlog_size();
    in_poll_ = true;
    const size_t done = dispatcher_.RunSomeOfBacklog();
    if (has_output()) Flush();
    in_poll_ = false;
    worked |= done != 0;
    if (dispatcher_.backlog_size() == 0 || done >= *left) break;
    *left -= done;
    Poll();
  }
  working_off_backlog_ = false;
  return worked;
}

bool Core::PollFurtherRails(BurstTime time, bool& drained) {
  bool worked = false;
  for (const std::unique_ptr<Rail>& rail : rails_.further) {
    time.rail = rail.get();
    // The earlier rails' packets took time, and answers to what they sent may be here already.
    time.now = Now();
    const RxBurst burst = rail->transport.Receive();
    if (!burst.packets.empty()) Receive(burst, time);
    if (rail->writer.holds_payloads()) rail->writer.Reclaim(/*force=*/burst.packets.empty());
    drained &= burst.drained;
    worked |= !burst.packets.empty();
  }
  return worked;
}

[[gnu::always_inline]] inline void Core::Deliver(const RxPacket& received, bool pinnable,
                                                 const BurstTime& time) {
  using wire::Packet;
  if (Packet::StartsAs<PacketType::kClientData>(received.bytes)) {
    if (const auto packet = Packet::ParseAs<PacketType::kClientData>(received.bytes)) [[likely]]
      return server_.OnData(*packet, received, pinnable, time);
  } else if (Packet::StartsAs<PacketType::kServerData>(received.bytes)) {
    if (const auto packet = Packet::ParseAs<PacketType::kServerData>(received.bytes)) [[likely]]
      return client_.OnData(*packet, received, time);
  }
  DeliverControl(received, time);
}

[[gnu::noinline]] void Core::DeliverControl(const RxPacket& received, const BurstTime& time) {
  const std::optional<wire::Packet> packet = wire::Packet::Parse(received.bytes);
  if (!packet) {
    ++stats_.drops.malformed;
  } else if (packet->header().type == PacketType::kHello) {
    server_.OnHello(*packet, {*time.rail, received.from}, time.now);
  } else if (packet->header().type == PacketType::kClientClose) {
    server_.OnClose(packet->header());
  } else {
    client_.OnControl(*packet, time.now);
  }
}

// For an endpoint that has keys, or that reads the clock for each packet.
[[gnu::noinline]] void Core::DeliverWithCare(RxPacket received, bool pinnable, BurstTime time) {
  if (!shortcuts().batched_timestamps) time.now = Now();
  if (handshakes_.crypto != nullptr) {
    FollowKeys();
    if (!Unseal(received, *time.rail, stats_.drops, server_, client_)) return;
  }
  Deliver(received, pinnable, time);
}

// For a packet that the Resequencer has kept. A long run of them is answered in parts, since an
// acknowledgement covers only 64 packets.
void Core::DeliverInTurn(const RxPacket& received, const BurstTime& time) {
  Deliver(received, /*pinnable=*/false, time);
  if (++late_deliveries_ % (AckDelay::kMostPackets / 2) == 0) Flush();
}

void Core::FollowKeys() {
  if (!handshakes_.crypto->KeysChanged()) return;
  server_.OnKeysChanged();
  client_.OnKeysChanged();
}

// Sends whenever enough has built up, so that the peer works on that while we work on the rest.
[[gnu::always_inline]] inline void Core::Receive(const RxBurst& burst, BurstTime time) {
  const bool pinnable = burst.pinnable && shortcuts().in_place_requests;
  const bool is_plain = is_plain_;
  const PacketWriter& writer = time.rail->writer;
  const TransportProperties& device = time.rail->properties;
  stats_.packets_received += burst.packets.size();
  for (std::span<const RxPacket> left = burst.packets; !left.empty();) {
    const std::span<const RxPacket> group =
        left.first(std::min(left.size(), AckDelay::kMostPackets));
    server_.PrefetchFor(group);
    const RxPacket* next = group.data();
    size_t bytes = 0;
    do {
      is_plain ? Deliver(*next, pinnable, time) : DeliverWithCare(*next, pinnable, time);
      bytes += next->bytes.size();
    } while (++next != group.data() + group.size() && bytes < device.flush_bytes &&
             writer.staged_frames() + client_.calls_since_transmit() < device.flush_frames);
    left = left.subspan(next - group.data());
    ack_delay_.OnPackets(*time.rail, next - group.data(), bytes, time);
    if (has_output()) Flush();
  }
}

[[gnu::always_inline]] inline bool Core::RunDeferredWork(Instant now, bool drained) {
  bool worked = false;
  if (rdma_.connections.has_work()) [[unlikely]]
    worked = rdma_.connections.Poll(now);
  if (inbox_->has_tasks()) [[unlikely]] {
    inbox_->Run(barrier_);
    worked = true;
  }
  if (timers_.next() <= now && (drained || ++polls_without_timers_ > kMostPollsWithoutTimers))
      [[unlikely]] {
    polls_without_timers_ = 0;
    timers_.Fire(now, kTimersPerPoll);
    // What the timers have written to streams then leaves with this poll.
    if (inbox_->has_tasks()) inbox_->Run(barrier_);
    worked = true;
  }
  if (client_.has_deferred_work() || server_.has_deferred_work()) [[unlikely]] {
    client_.RunDeferredWork();
    server_.RunDeferredWork(now);
    worked = true;
  }
  if (client_.has_paced_sessions()) [[unlikely]]
    client_.ReleasePacedSessions(now);
  if (now >= next_trim_) [[unlikely]]
    DoChores(now);
  return worked;
}

void Core::DoChores(Instant now) {
  next_trim_ = now + kTrimInterval;
  // The time of day may have been set since.
  const Duration offset = environment_->TimeOfDayOffset();
  rails_.ForEach([&](Rail& rail) { rail.rate_parameters.time_of_day_offset = offset; });
  if (pool_->has_large_buffers()) pool_->Trim();
  if (const absl::Status refusal = pool_->TakeRefusal(); !refusal.ok()) {
    log_.Write(LogLevel::kWarning,
               absl::StrCat("some payloads will be copied: ", refusal.message()), now);
  }
}

void Core::Flush() {
  ack_delay_.End();
  if (client_.has_ready_sessions()) client_.Transmit(Now());
  rails_.first.writer.Flush();
  if (has_rails_) [[unlikely]]
    FlushFurtherRails();
}

bool Core::HasOutputOnFurtherRails() const {
  return std::ranges::any_of(rails_.further,
                             [](const auto& rail) { return !rail->writer.empty(); });
}

void Core::FlushFurtherRails() {
  for (const std::unique_ptr<Rail>& rail : rails_.further) rail->writer.Flush();
}

bool Core::RunOnce(Duration max_wait) {
  if (Poll()) return true;
  const TransportProperties& device = rails_.first.properties;
  const NearPaths* const near = rails_.first.near;
  const uint32_t receives = has_rails_ ? 1 : device.receives_per_spin;
  const Instant give_up = After(latest_poll(), max_wait);
  const Instant stop_spinning =
      After(latest_poll(), device.virtual_time ? Duration() : Duration(options_.spin));
  while (latest_poll() < give_up) {
    if (latest_poll() >= stop_spinning) devices_->Wait(std::min(PrepareToSleep(), give_up));
    if (Poll(near != nullptr && near->is_busy() ? kNearReceivesPerSpin : receives)) return true;
  }
  return false;
}

Instant Core::PrepareToSleep() {
  const Instant now = latest_poll();
  ack_delay_.End();
  if (has_output() || dispatcher_.backlog_size() != 0 || client_.has_deferred_work() ||
      server_.has_deferred_work() || !inbox_->PrepareToSleep()) {
    return now;
  }
  if (rails_.first.near != nullptr && !rails_.first.near->PrepareToSleep()) return now;
  Instant wake = std::min(timers_.next(), After(now, max_sleep_));
  bool awaits_device = client_.has_blocked_sessions();
  rails_.ForEach([&](const Rail& rail) { awaits_device |= rail.writer.holds_payloads(); });
  if (awaits_device) wake = std::min(wake, now + kDeviceRetry);
  if (rdma_.connections.has_work()) wake = std::min(wake, rdma_.connections.PrepareToSleep(now));
  if (client_.has_paced_sessions()) wake = std::min(wake, client_.NextPacedRelease());
  if (pool_->has_large_buffers()) wake = std::min(wake, next_trim_);
  clock_.OnSleep(wake);
  return std::max(wake, now);
}

ClientSession* Core::Connect(std::string_view address) {
  ClientSession* session = client_.Connect(address);
  if (closing_) session->Close(EndpointDestroyed());
  return session;
}

void Core::BeginShutdown() {
  server_context_.draining = true;
  server_context_.most_active_calls = 0;
  rails_.ForEach([](Rail& rail) { rail.server_flags = wire::kDraining; });
}

EndpointStats Core::Stats() const {
  EndpointStats stats = stats_;
  const ServerContext& server = server_context_;
  const TransportCounters device = devices_->counters();
  stats.client_sessions = client_.session_count();
  stats.server_sessions = server_.open_sessions();
  stats.handler_runs = server.handler_runs;
  stats.calls_started = client_.context().calls_started;
  stats.calls_succeeded = client_.context().calls_succeeded;
  stats.rx_bytes_copied += client_.context().reply_bytes_copied;
  stats.active_handlers = server.active_calls - server.active_exchanges;
  stats.retained_bytes = server.retained_bytes;
  stats.tx_bytes_copied += device.tail_bytes_copied;
  stats.reassembly_bytes = server.memory.reserved_bytes() + client_.reserved_bytes();
  stats.pool_bytes = pool_->mapped_bytes();
  stats.buffers_in_use = pool_->buffers_in_use();
  stats.longest_poll_gap = clock_.longest_gap();
  stats.drops.device_receive = device.receive_drops;
  stats.drops.device_send = device.send_drops;
  stats.registrations = registrations_.stats();
  if (rails_.first.near != nullptr) stats.shared_memory_peers = rails_.first.near->peer_count();
  stats.methods = server.handlers.Stats();
  streams_->AddStats(stats);
  return stats;
}

bool Core::Claim() {
  if (!guard_.Claim()) return false;
  SetOwner(ThisThread());
  return true;
}

void Core::SetOwner(ThreadId owner) {
  pool_->SetOwner(owner);
  inbox_->SetOwner(owner);
}

void Core::DetachThread() {
  if (in_poll_) Die("DetachThread was called from inside a handler or callback");
  SetOwner(nullptr);
  guard_.Release();
}

void Core::DieOfWrongThread(const char* operation) const {
  if (inherited()) Die(absl::StrCat(operation, ": ", Inherited().message()));
  Die(absl::StrCat(operation, " was called on a thread that does not own the endpoint at ",
                   address_, "; post to its Mailbox instead"));
}

void Core::Close() {
  // The parent's threads may have been in the middle of anything, so a child frees nothing.
  if (inherited()) return;
  if (std::exchange(in_poll_, true) || dispatcher_.workers().IsWorkerThread()) {
    Die("an endpoint was destroyed from inside a handler or callback");
  }
  guard_.Seize();
  SetOwner(ThisThread());
  // Answers that workers have already given still reach their clients.
  inbox_->CloseToApplication();
  inbox_->Run(barrier_);
  closing_ = true;
  client_.CloseAll(EndpointDestroyed());
  server_.CloseAll();
  streams_->Close();
  dispatcher_.DropBacklog();
  rdma_.connections.CloseAll(Now());
  rails_.ForEach([](Rail& rail) { rail.writer.Flush(); });

  // A worker may be waiting for one of the callbacks.
  dispatcher_.workers().DropQueuedJobs(&dispatcher_);
  constexpr Duration kPatience = std::chrono::milliseconds(1);
  do {
    FinishCallbacks();
  } while (!dispatcher_.workers().AwaitRunningJobs(&dispatcher_, kPatience) ||
           !streams_->AwaitHandlers(kPatience));
  // Coroutines go before the handlers, whose captures they may use.
  FinishCoroutines();
  server_context_.handlers.Clear();
  do {
    FinishCoroutines();
    handles_ = 1 + server_context_.active_calls + client_.CountSessionsWithHandles();
  } while (!inbox_->CloseIfEmpty());

  timers_.DisarmAll();
  streams_->OnEndpointGone();
  guard_.Close();
  dispatcher_.ReleaseWorkers();
  SetOwner(nullptr);
  pool_->ForgetDevice();
  CloseDevices();
  DropHandle();
}

void Core::CloseDevices() {
  registrations_.Close();
  rails_.ForEach([this](Rail& rail) {
    rail.writer.ReturnBuffers();
    if (rail.transport.FinishSending()) return;
    rail.writer.KeepPayloadsForEver();
    log_.Write(LogLevel::kWarning,
               "the device is stuck with unsent payloads, whose memory is never released", Now());
  });
  devices_.reset();
  rails_.ForEach([](Rail& rail) { rail.writer.ReleasePayloads(); });
}

void Core::FinishCoroutines() {
  for (FinishCallbacks(); !spawned_tasks_.empty(); FinishCallbacks()) spawned_tasks_.DestroyOne();
}

void Core::FinishCallbacks() {
  const uint64_t calls_before = client_.context().calls_started;
  while (inbox_->has_tasks() || client_.has_deferred_work() || server_.has_deferred_work() ||
         !task_timers_.empty()) {
    inbox_->Run(barrier_);
    client_.RunDeferredWork();
    server_.RunDeferredWork(latest_poll());
    task_timers_.CancelAll();
    if (client_.context().calls_started - calls_before > kMostCallsWhileClosing) {
      Die("callbacks keep making calls while their endpoint is destroyed; stop on CANCELLED");
    }
  }
}

}  // namespace flit::internal
