#include "flit/apps/bench/incast/incast.h"

#include <algorithm>
#include <deque>
#include <string>
#include <utility>

#include "flit/rpc/endpoint.h"
#include "flit/transport/sim/network.h"

namespace flit::bench {
namespace {

constexpr MethodId kTransfer = 1;
constexpr int kSamples = 600;
constexpr Duration kLongestUnwatched = std::chrono::milliseconds(1);
constexpr size_t kTracedSenders = 8;

struct Flow {
  sim::Host sender;
  Session session;
  uint64_t rtt_samples = 0;
};

// An endpoint that, each time the network has polled it, records any new RTT of its sessions.
struct Machine {
  const std::string& address() const { return endpoint.address(); }
  Instant NextDeadline() { return endpoint.NextDeadline(); }
  void Poll() {
    if (!endpoint.Poll() || *rtts == nullptr) return;
    for (Flow* flow : flows) {
      const SessionStats stats = flow->session.stats();
      if (std::exchange(flow->rtt_samples, stats.rtt_samples) != stats.rtt_samples) {
        (*rtts)->Record(stats.latest_rtt);
      }
    }
  }

  sim::Host host;
  Endpoint endpoint;
  apps::Histogram* const* rtts;  // Points to null during warm-up.
  std::vector<Flow*> flows = {};
};

class Simulation {
 public:
  Simulation(const IncastOptions& options, const sim::Link& link, sim::Network network)
      : options_(options), link_(link), network_(std::move(network)) {
    MsgBuf payload;
    payload.Resize(options.call_bytes);
    std::ranges::fill(payload, std::byte{1});
    payload_ = std::move(payload).Share();
  }
  ~Simulation() { stopping_ = true; }

  absl::Status Build() {
    for (uint64_t i = 0; i < options_.senders; ++i) {
      if (i == 0 || options_.dumbbell) {
        const absl::Status added = Add(receivers_, "receiver", options_.dumbbell ? 1 : 0);
        if (!added.ok()) return added;
      }
      if (absl::Status added = Add(senders_, "sender", 0); !added.ok()) return added;
      Machine& client = options_.replies ? receivers_.back() : senders_.back();
      const Machine& server = options_.replies ? senders_.back() : receivers_.back();
      flows_.push_back({senders_.back().host, client.endpoint.Connect(server.address())});
      client.flows.push_back(&flows_.back());
      Call(flows_.back());
    }
    return absl::OkStatus();
  }

  absl::StatusOr<IncastResult> Run(const std::function<absl::Status(double)>& watch) {
    const Duration step = options_.duration / kSamples;
    Totals at_warm_up;
    Totals previous = Count();
    for (int sample = 1; sample <= kSamples; ++sample) {
      for (Duration left = step; left > Duration::zero(); left -= kLongestUnwatched) {
        network_.RunFor(std::min(left, kLongestUnwatched));
        if (absl::Status status = watch(1.0 * sample / kSamples); !status.ok()) return status;
      }
      Totals now = Count();
      Trace(sample * step, step, previous, now);
      if (sample == kSamples / 3) {
        at_warm_up = now;
        rtts_ = &result_.rtts;
      }
      previous = std::move(now);
    }
    Conclude(at_warm_up, previous, (kSamples - kSamples / 3) * step);
    return std::move(result_);
  }

 private:
  struct Totals {
    std::vector<double> sender_bytes;
    double link_bytes = 0;
    double payload_bytes = 0;
  };

  static double Gbps(double bytes, Duration time) {
    return bytes * 8 / static_cast<double>(time.count());
  }

  absl::Status Add(std::deque<Machine>& machines, const std::string& role, uint32_t rack) {
    const std::string name = role + std::to_string(machines.size());
    const absl::StatusOr<sim::Host> host = network_.AddHost(
        name, {.link = link_, .mtu = static_cast<uint32_t>(options_.packet_bytes), .rack = rack});
    if (!host.ok()) return host.status();
    absl::StatusOr<Endpoint> endpoint =
        Endpoint::Create({.transport = host->transport(),
                          .listen = name + ":1",
                          .default_timeout = kForever,
                          // The limits are high enough that no call waits for memory, so every
                          // sender keeps sending.
                          .limits = {.max_message_bytes = kMaxMessageBytes,
                                     .reassembly_bytes = SIZE_MAX / 2,
                                     .reassembly_bytes_per_session = SIZE_MAX / 2},
                          .congestion = {.enabled = options_.congestion_control}});
    if (!endpoint.ok()) return endpoint.status();
    endpoint->Handle(kTransfer, [this](Request request) {
      std::move(request).Reply(options_.replies ? payload_ : SharedBuf());
    });
    machines.push_back({*host, *std::move(endpoint), &rtts_});
    return network_.Drive(machines.back());
  }

  void Call(Flow& flow) {
    flow.session.Call(kTransfer, options_.replies ? SharedBuf() : payload_,
                      [this, &flow](const absl::StatusOr<MsgBuf>& reply) {
                        if (stopping_) return;
                        ++(reply.ok() ? result_.completed : result_.failed);
                        result_.first_failure.Update(reply.status());
                        Call(flow);
                      });
  }

  Totals Count() const {
    Totals totals;
    for (const Flow& flow : flows_) {
      totals.sender_bytes.push_back(static_cast<double>(flow.sender.bytes_delivered()));
    }
    for (const Machine& receiver : receivers_) {
      totals.link_bytes += static_cast<double>(receiver.host.bytes_received());
      totals.payload_bytes += static_cast<double>(receiver.endpoint.stats().rx_bytes_copied);
    }
    return totals;
  }

  void Trace(Duration time, Duration step, const Totals& before, const Totals& after) {
    IncastResult::Sample sample{time, network_.stats().queued_bytes, {}};
    for (size_t i = 0; i < std::min(flows_.size(), kTracedSenders); ++i) {
      sample.gbps.push_back(Gbps(after.sender_bytes[i] - before.sender_bytes[i], step));
    }
    result_.trace.push_back(std::move(sample));
  }

  void Conclude(const Totals& start, Totals end, Duration measured) {
    for (size_t i = 0; i < flows_.size(); ++i) end.sender_bytes[i] -= start.sender_bytes[i];
    result_.fairness = JainIndex(end.sender_bytes);
    result_.link_utilization =
        Gbps(end.link_bytes - start.link_bytes, measured) / static_cast<double>(options_.link_gbps);
    result_.goodput_gbps = Gbps(end.payload_bytes - start.payload_bytes, measured);
    result_.drops = network_.stats().switch_drops + network_.stats().receive_drops;
    result_.marks = network_.stats().marks;
    for (const Flow& flow : flows_) result_.retransmits += flow.session.stats().retransmits;
  }

  const IncastOptions options_;
  const sim::Link link_;
  sim::Network network_;
  IncastResult result_;
  apps::Histogram* rtts_ = nullptr;
  bool stopping_ = false;
  SharedBuf payload_;
  std::deque<Flow> flows_;
  std::deque<Machine> senders_;
  std::deque<Machine> receivers_;
};

}  // namespace

absl::StatusOr<IncastResult> SimulateIncast(const IncastOptions& options,
                                            const std::function<absl::Status(double)>& watch) {
  const int links_in_round_trip = options.dumbbell ? 6 : 4;
  const sim::Link link{static_cast<double>(options.link_gbps) * 1e9,
                       options.base_rtt / links_in_round_trip};
  absl::StatusOr<sim::Network> network = sim::Network::Create(
      {.switch_buffer_bytes = options.buffer_bytes,
       .trunk = link,
       .mark_above_bytes = options.mark_above_bytes == 0 ? SIZE_MAX : options.mark_above_bytes});
  if (!network.ok()) return network.status();
  const absl::Status faults =
      network->SetFaults({.loss = options.loss,
                          .reordering = options.jitter == Duration::zero() ? 0.0 : 1.0,
                          .reorder_delay = options.jitter});
  if (!faults.ok()) return faults;
  Simulation simulation(options, link, *std::move(network));
  if (absl::Status built = simulation.Build(); !built.ok()) return built;
  return simulation.Run(watch);
}

double JainIndex(const std::vector<double>& shares) {
  double sum = 0;
  double squares = 0;
  for (const double share : shares) {
    sum += share;
    squares += share * share;
  }
  return squares == 0 ? 0 : sum * sum / (static_cast<double>(shares.size()) * squares);
}

}  // namespace flit::bench
