#include "flit/apps/bench/floor/slice.h"

#include "flit/apps/bench/floor/echo.h"
#include "flit/apps/bench/floor/stream.h"
#include "flit/apps/bench/floor/wire.h"

namespace flit::bench {

Tally ServeSlice(Link& link, const FloorPlan& plan, MessageBuffers& buffers) {
  if (plan.traffic != Traffic::kEcho) return RunStreamServer(link, plan, buffers);
  RunEchoServer(link, plan);
  return {};
}

bool Greet(Link& link, const FloorPlan& plan) {
  bool answered = false;
  // Also clears away what the previous slice left.
  for (std::span<const Link::Packet> packets; !(packets = link.Receive(SIZE_MAX)).empty();) {
    for (const Link::Packet packet : packets)
      answered |= ReadHeader(packet, plan.slice).has_value();
  }
  if (!answered) SendBareHeader(link, {plan.slice, PacketKind::kHello, 0, 0}, kClientHeaderBytes);
  return answered;
}

absl::StatusOr<Tally> RunSlice(Link& link, const FloorPlan& plan, MessageBuffers& buffers,
                               Duration length, apps::Histogram* latencies) {
  const Instant start = Instant::clock::now();
  absl::StatusOr<Tally> tally = plan.traffic == Traffic::kEcho
                                    ? RunEchoClient(link, plan, buffers, start + length, latencies)
                                    : RunStreamClient(link, plan, buffers, start + length);
  if (tally.ok()) tally->elapsed = Instant::clock::now() - start;
  return tally;
}

void Dismiss(Link& link, const FloorPlan& plan) {
  SendBareHeader(link, {plan.slice, PacketKind::kStop, 0, 0}, kClientHeaderBytes);
}

}  // namespace flit::bench
