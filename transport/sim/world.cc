#include "flit/transport/sim/world.h"

#include <algorithm>
#include <cmath>

#include "flit/base/die.h"
#include "flit/transport/address.h"
#include "flit/transport/transport.h"

namespace flit::internal {

Instant SimWire::Transmit(Instant now, uint32_t bytes) {
  busy_until = std::max(busy_until, now) + Duration(std::llround(bytes * 8e9 / link.bits_per_s));
  return busy_until;
}

absl::StatusOr<uint32_t> SimWorld::AddHost(std::string name, const sim::HostOptions& options) {
  const auto index = static_cast<uint32_t>(hosts_.size());
  if (!host_by_name_.try_emplace(name, index).second) {
    return absl::AlreadyExistsError("the network already has a host named " + name);
  }
  hosts_.push_back({std::move(name), options, {options.link}, {options.link}});
  switch_bytes_.resize(std::max<size_t>(switch_bytes_.size(), options.rack + 1));
  return index;
}

absl::StatusOr<SimAddress> SimWorld::Resolve(std::string_view address) const {
  const absl::StatusOr<HostPort> parts = ParseHostPort(address);
  if (!parts.ok()) return parts.status();
  const auto host = host_by_name_.find(parts->host);
  if (host == host_by_name_.end()) {
    return absl::NotFoundError("the simulated network has no host named " + parts->host);
  }
  return SimAddress{host->second, parts->port};
}

std::string SimWorld::Describe(SimAddress address) const {
  return FormatHostPort({hosts_[address.host].name, static_cast<uint16_t>(address.port)});
}

uint32_t SimWorld::AddSocket(Socket* socket) {
  sockets_.push_back(socket);
  return sockets_.size() - 1;
}

SimWorld::Socket* SimWorld::SocketAt(SimAddress address) {
  const auto& ports = hosts_[address.host].sockets;
  const auto found = ports.find(address.port);
  return found == ports.end() ? nullptr : sockets_[found->second];
}

void SimWorld::CrashHost(uint32_t index) {
  for (const auto& [port, id] : std::exchange(hosts_[index].sockets, {})) sockets_[id]->Crash();
  hosts_[index].paused_until = {};
}

void SimWorld::Schedule(Instant when, Step step, uint32_t socket, SimPacket::Ptr packet) {
  events_.Push(now_, when, {step, socket, std::move(packet)});
}

void SimWorld::Wake(uint32_t socket) {
  const std::lock_guard lock(woken_mutex_);
  woken_.push_back(socket);
  any_woken_ = true;
}

void SimWorld::PollWokenSockets() {
  const std::lock_guard lock(woken_mutex_);
  for (const uint32_t id : woken_) {
    if (sockets_[id] != nullptr) sockets_[id]->PollSoon();
  }
  woken_.clear();
  any_woken_ = false;
}

bool SimWorld::Run(Instant limit, const std::function<bool()>& done) {
  if (std::exchange(running_, true)) Die("the simulated network was run from inside itself");
  // The caller may have given any endpoint work since the last run.
  for (Socket* socket : sockets_) {
    if (socket != nullptr) socket->PollSoon();
  }
  bool finished = false;
  while (!(finished = done && done())) {
    if (any_woken_) PollWokenSockets();
    if (events_.empty() || events_.next_time() > limit) {
      if (limit == kNever) Die("the simulation would wait for ever: nothing is left to happen");
      now_ = std::max(now_, limit);
      break;
    }
    now_ = events_.next_time();
    Execute(events_.Pop());
  }
  running_ = false;
  return finished;
}

void SimWorld::Execute(Event event) {
  SimPacket::Ptr& packet = event.packet;
  switch (event.step) {
    case Step::kLeaveNic:
      if (Socket* socket = sockets_[event.socket]) socket->OnTransmitted();
      if (!packet->lost_in_crash) Launch(std::move(packet));
      return;
    case Step::kPollSoon:
    case Step::kPollTimer:
      if (Socket* socket = sockets_[event.socket]) socket->OnPollDue(event.step);
      return;
    case Step::kEnterFirstSwitch: {
      const uint32_t rack = RackOf(packet->from);
      return EnterSwitch(std::move(packet), rack);
    }
    case Step::kEnterSecondSwitch: {
      const uint32_t rack = RackOf(packet->to);
      LeaveSwitch(*packet, RackOf(packet->from));
      return EnterSwitch(std::move(packet), rack);
    }
    case Step::kReachHost:
      return ReachHost(std::move(packet));
    case Step::kReachSocket:
      return Deliver(std::move(packet));
  }
}

bool SimWorld::Chance(double probability) {
  return probability > 0 && static_cast<double>(Draw() >> 11) * 0x1p-53 < probability;
}

bool SimWorld::Survives(SimPacket& packet) {
  SimHost& sender = hosts_[packet.from.host];
  if (filter && !packet.is_bounce &&
      !filter({Describe(packet.from), Describe(packet.to), packet.bytes()}))
    return false;
  if (sender.burst_left == 0 && Chance(faults.loss_burst)) sender.burst_left = faults.burst_length;
  if (sender.burst_left != 0) {
    --sender.burst_left;
    return false;
  }
  return !blocked.contains({packet.from.host, packet.to.host}) && !Chance(faults.loss) &&
         packet.size <= std::min(faults.path_mtu, hosts_[packet.to.host].options.mtu);
}

void SimWorld::Launch(SimPacket::Ptr packet) {
  ++stats.packets_sent;
  if (!Survives(*packet)) {
    ++stats.fault_drops;
    return;
  }
  const Duration delay = hosts_[packet->from.host].options.link.delay + faults.added_delay;
  Schedule(now_ + delay, Step::kEnterFirstSwitch, 0, std::move(packet));
}

void SimWorld::EnterSwitch(SimPacket::Ptr packet, uint32_t rack) {
  if (switch_bytes_[rack] + packet->wire_size() > options_.switch_buffer_bytes) {
    ++stats.switch_drops;
    return;
  }
  switch_bytes_[rack] += packet->wire_size();
  stats.queued_bytes += packet->wire_size();
  const bool last_hop = rack == RackOf(packet->to);
  SimWire& wire =
      last_hop ? hosts_[packet->to.host].downlink
               : trunks_.try_emplace({rack, RackOf(packet->to)}, options_.trunk).first->second;
  const double waiting =
      static_cast<double>((wire.busy_until - now_).count()) * wire.link.bits_per_s / 8e9;
  if (packet->ecn_capable && waiting > static_cast<double>(options_.mark_above_bytes)) {
    packet->marked = true;
    ++stats.marks;
  }
  const Instant arrival = wire.Transmit(now_, packet->wire_size()) + wire.link.delay;
  Schedule(arrival, last_hop ? Step::kReachHost : Step::kEnterSecondSwitch, 0, std::move(packet));
}

// This is called only when the packet reaches the far end of the link, which saves an event a hop.
void SimWorld::LeaveSwitch(const SimPacket& packet, uint32_t rack) {
  switch_bytes_[rack] -= packet.wire_size();
  stats.queued_bytes -= packet.wire_size();
}

void SimWorld::ReachHost(SimPacket::Ptr packet) {
  LeaveSwitch(*packet, RackOf(packet->to));
  hosts_[packet->to.host].bytes_received += packet->wire_size();
  hosts_[packet->from.host].bytes_delivered += packet->wire_size();
  if (Chance(faults.duplication)) {
    SimPacket::Ptr copy = SimPacket::Make(packet->size);
    copy->size = packet->size;
    copy->from = packet->from;
    copy->to = packet->to;
    copy->is_bounce = packet->is_bounce;
    std::copy_n(packet->data(), packet->size, copy->data());
    DeliverWithin(Chance(0.1) ? faults.longest_delay : faults.reorder_delay, std::move(copy));
  }
  if (Chance(faults.long_delay)) return DeliverWithin(faults.longest_delay, std::move(packet));
  if (Chance(faults.reordering)) return DeliverWithin(faults.reorder_delay, std::move(packet));
  Deliver(std::move(packet));
}

void SimWorld::DeliverWithin(Duration most, SimPacket::Ptr packet) {
  Schedule(now_ + Duration(Draw() % (most.count() + 1)), Step::kReachSocket, 0, std::move(packet));
}

void SimWorld::Deliver(SimPacket::Ptr packet) {
  Socket* socket = SocketAt(packet->to);
  if (socket == nullptr && !packet->is_bounce &&
      hosts_[packet->to.host].options.reports_closed_ports) {
    ++stats.receive_drops;
    std::swap(packet->from, packet->to);
    packet->is_bounce = true;
    packet->size = std::min<uint32_t>(packet->size, Bounce::kMostBytes);
    return Launch(std::move(packet));
  }
  if (socket == nullptr || !socket->Accept(std::move(packet))) ++stats.receive_drops;
}

void SimWorld::Heal() {
  faults = {};
  blocked.clear();
  for (SimHost& host : hosts_) {
    host.burst_left = 0;
    host.paused_until = {};
  }
}

}  // namespace flit::internal
