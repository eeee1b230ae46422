#include "flit/rpc/api/open_rails.h"

#include <cstddef>
#include <utility>

#include "flit/rpc/wire/wire.h"
#include "flit/transport/jittery.h"
#include "flit/transport/lossy.h"
#include "flit/transport/registry.h"
#include "flit/transport/shared_port.h"
#include "flit/transport/shm/shm_transport.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit::internal {
namespace {

absl::StatusOr<Transports> OpenRail(TransportFactory& factory, const std::string& address,
                                    uint32_t members) {
  if (members > 1) {
    return SharePort(
        factory, address,
        {.members = members,
         .kind_offset = offsetof(wire::Header, type),
         .first_answer_kind = static_cast<uint8_t>(wire::PacketType::kCookie),
         .offset_in_requests = offsetof(wire::Header, token) + wire::kThreadShiftInToken / 8,
         .offset_in_answers = offsetof(wire::Header, session) + wire::kThreadShiftInIndex / 8});
  }
  absl::StatusOr<std::unique_ptr<Transport>> transport = factory.Open(address);
  if (!transport.ok()) return transport.status();
  Transports one;
  one.push_back(*std::move(transport));
  return one;
}

std::unique_ptr<RailSet> JoinRails(Transports rails, const EndpointOptions& options,
                                   Environment& environment) {
  for (size_t i = 1; i < rails.size(); ++i) rails[i]->Follow(*rails[0]);
  for (std::unique_ptr<Transport>& rail : rails) {
    if (options.inject_loss != 0)
      rail = WithLoss(std::move(rail), options.inject_loss, environment.DrawSecret()[0]);
    if (options.inject_send_loss != nullptr)
      rail = WithSendLoss(std::move(rail), *options.inject_send_loss, environment.DrawSecret()[0]);
    if (options.inject_jitter != Duration::zero()) {
      rail = WithJitter(std::move(rail), options.inject_jitter, environment,
                        environment.DrawSecret()[0]);
    }
  }
  return std::make_unique<RailSet>(std::move(rails));
}

}  // namespace

absl::StatusOr<std::shared_ptr<TransportFactory>> OpenedRails::FactoryFor(
    const TransportChoice& choice) {
  if (choice.factory_ != nullptr) return choice.factory_;
  const bool has_socket = choice.name_ == "auto" || choice.name_ == "udp" || choice.name_ == "shm";
  return has_socket ? UdpFactory() : FindTransport(choice.name_);
}

absl::StatusOr<OpenedRails> OpenedRails::Open(const EndpointOptions& options) {
  absl::StatusOr<std::vector<OpenedRails>> one = OpenShared(options, 1);
  if (!one.ok()) return one.status();
  return std::move(one->front());
}

absl::StatusOr<std::vector<OpenedRails>> OpenedRails::OpenShared(const EndpointOptions& options,
                                                                 uint32_t count) {
  std::vector<OpenedRails> endpoints(count);
  std::vector<Transports> rails(count);
  for (size_t i = 0; i <= options.rails.size(); ++i) {
    const RailOptions rail = i == 0 ? RailOptions{.address = options.listen} : options.rails[i - 1];
    const TransportChoice choice = rail.transport.value_or(options.transport);
    if (choice.name_ == "shm" && !options.rails.empty())
      return absl::InvalidArgumentError("the transport \"shm\" cannot be one of several rails");
    const auto factory = FactoryFor(choice);
    if (!factory.ok()) return factory.status();
    if (i == 0) {
      for (OpenedRails& endpoint : endpoints) endpoint.environment = (*factory)->NewEnvironment();
    }
    absl::StatusOr<Transports> members = OpenRail(**factory, rail.address, count);
    if (!members.ok()) return members.status();
    for (uint32_t member = 0; member < count; ++member) {
      absl::StatusOr<std::unique_ptr<Transport>> transport = std::move((*members)[member]);
      if (i == 0 && (choice.name_ == "auto" || choice.name_ == "shm")) {
        transport = WithSharedMemory(*std::move(transport), {.listens = !options.listen.empty(),
                                                             .is_required = choice.name_ == "shm"});
      }
      if (!transport.ok()) return transport.status();
      rails[member].push_back(*std::move(transport));
    }
    if (rails[0][i]->properties().virtual_time != rails[0][0]->properties().virtual_time) {
      return absl::InvalidArgumentError("an endpoint's rails must be all simulated or all real");
    }
  }
  for (uint32_t member = 0; member < count; ++member) {
    OpenedRails& endpoint = endpoints[member];
    endpoint.devices = JoinRails(std::move(rails[member]), options, *endpoint.environment);
  }
  return endpoints;
}

}  // namespace flit::internal
