// Implements Endpoint, mostly by checking the calling thread and forwarding to Core.
#include "flit/rpc/endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/api/check_options.h"
#include "flit/rpc/runtime/core.h"
#include "flit/rpc/runtime/inherited.h"
#include "flit/rpc/runtime/registered_memory.h"
#include "flit/rpc/runtime/sleep.h"
#include "flit/transport/jittery.h"
#include "flit/transport/lossy.h"
#include "flit/transport/registry.h"
#include "flit/transport/udp/udp_factory.h"

namespace flit {
namespace {

using internal::Core;

Core& Existing(Core* core) {
  if (core == nullptr) [[unlikely]]
    internal::Die("a moved-from Endpoint was used");
  return *core;
}

Core& Owned(Core* core, const char* operation) {
  Existing(core).RequireOwnership(operation);
  return *core;
}

absl::StatusOr<std::shared_ptr<internal::TransportFactory>> FactoryFor(
    const std::string& name, const std::shared_ptr<internal::TransportFactory>& given) {
  if (given != nullptr) return given;
  return name == "udp" ? internal::UdpFactory() : internal::FindTransport(name);
}

absl::Status AddMethods(Core& core, std::vector<MethodDefinition> methods) {
  return core.server_context().handlers.Add(std::move(methods), core.options());
}

// The delay is at least a nanosecond, so that a timer that sets itself again cannot fill the poll.
Instant AfterThisPoll(Core& core, Duration delay) {
  return internal::After(core.Now(), std::max(delay, Duration(1)));
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Create(const EndpointOptions& options) {
  return Create(options, nullptr);
}

absl::StatusOr<Endpoint> Endpoint::Create(const EndpointOptions& options,
                                          std::shared_ptr<internal::WorkerPool> workers) {
  if (absl::Status status = internal::CheckOptions(options); !status.ok()) return status;
  std::vector<std::unique_ptr<internal::Transport>> rails;
  std::unique_ptr<internal::Environment> environment;
  for (size_t i = 0; i <= options.rails.size(); ++i) {
    const RailOptions rail = i == 0 ? RailOptions{.address = options.listen} : options.rails[i - 1];
    const TransportChoice choice = rail.transport.value_or(options.transport);
    const auto factory = FactoryFor(choice.name_, choice.factory_);
    if (!factory.ok()) return factory.status();
    if (i == 0) environment = (*factory)->NewEnvironment();
    auto transport = (*factory)->Open(rail.address);
    if (!transport.ok()) return transport.status();
    rails.push_back(*std::move(transport));
    if (rails[i]->properties().virtual_time != rails[0]->properties().virtual_time) {
      return absl::InvalidArgumentError("an endpoint's rails must be all simulated or all real");
    }
  }
  for (size_t i = 1; i < rails.size(); ++i) rails[i]->Follow(*rails[0]);
  for (std::unique_ptr<internal::Transport>& rail : rails) {
    if (options.inject_loss != 0)
      rail = internal::WithLoss(std::move(rail), options.inject_loss, environment->DrawSecret()[0]);
    if (options.inject_jitter != Duration::zero()) {
      rail = internal::WithJitter(std::move(rail), options.inject_jitter, *environment,
                                  environment->DrawSecret()[0]);
    }
  }
  if (workers == nullptr) workers = std::make_shared<internal::WorkerPool>(options.workers);
  return Endpoint(new Core(options, std::make_unique<internal::RailSet>(std::move(rails)),
                           std::move(environment), std::move(workers)));
}

Endpoint::Endpoint(Endpoint&& other) noexcept : core_(std::exchange(other.core_, nullptr)) {}

Endpoint& Endpoint::operator=(Endpoint&& other) noexcept {
  if (this != &other) {
    if (core_ != nullptr) core_->Close();
    core_ = std::exchange(other.core_, nullptr);
  }
  return *this;
}

Endpoint::~Endpoint() {
  if (core_ != nullptr) core_->Close();
}

void Endpoint::Handle(MethodId method, Handler handler) {
  Handle(method, kOnDispatchThread, std::move(handler));
}

void Endpoint::Handle(MethodId method, RunOn where, Handler handler) {
  Core& core = Owned(core_, "Endpoint::Handle");
  std::vector<MethodDefinition> methods;
  methods.push_back({.id = method, .run_on = where, .handler = std::move(handler)});
  if (const absl::Status status = AddMethods(core, std::move(methods)); !status.ok()) {
    internal::Die(absl::StrCat("Endpoint::Handle: ", status.message()));
  }
  // The workers keep the error, for Server::Start to return and for the calls that need them.
  if (where == kOnWorker) core.dispatcher().workers().Start().IgnoreError();
}

absl::Status Endpoint::Register(std::vector<MethodDefinition> methods) {
  Core& core = Owned(core_, "Endpoint::Register");
  if (std::ranges::count(methods, kOnWorker, &MethodDefinition::run_on) != 0) {
    if (absl::Status status = core.dispatcher().workers().Start(); !status.ok()) return status;
  }
  return AddMethods(core, std::move(methods));
}

Session Endpoint::Connect(std::string_view address) {
  return Session(core_, Owned(core_, "Endpoint::Connect").Connect(address));
}

MsgBuf Endpoint::Allocate(size_t size) { return internal::Zeroed(Allocate(size, kUninitialized)); }

absl::StatusOr<MsgBuf> Endpoint::TryAllocate(size_t size) {
  return internal::Zeroed(TryAllocate(size, kUninitialized));
}

MsgBuf Endpoint::Allocate(size_t size, Uninitialized) {
  return Existing(core_).pool().Allocate(size);
}

absl::StatusOr<MsgBuf> Endpoint::TryAllocate(size_t size, Uninitialized) {
  return Existing(core_).pool().TryAllocate(size);
}

MsgBuf Endpoint::Copy(std::span<const std::byte> bytes) {
  return Existing(core_).pool().Copy(bytes);
}

absl::StatusOr<MemoryRegion> Endpoint::RegisterMemory(std::span<std::byte> memory,
                                                      Pinning pinning) {
  if (memory.empty()) return absl::InvalidArgumentError("cannot register zero bytes of memory");
  if (Existing(core_).inherited()) return internal::Inherited();
  internal::RegistrationCache& cache = core_->registrations();
  auto registration = pinning == Pinning::kWhole ? cache.Register(memory) : cache.Declare(memory);
  if (!registration.ok()) return registration.status();
  return MemoryRegion(std::make_shared<internal::RegisteredMemory>(memory, *std::move(registration),
                                                                   core_->inbox()));
}

bool Endpoint::Poll() { return Owned(core_, "Endpoint::Poll").Poll(); }

bool Endpoint::RunOnce(SaturatingDuration max_wait) {
  return Owned(core_, "Endpoint::RunOnce").RunOnce(max_wait);
}

int Endpoint::descriptor() {
  Owned(core_, "Endpoint::descriptor").inbox()->WakeAlways();
  return core_->devices().Descriptor();
}

Instant Endpoint::NextDeadline() { return Owned(core_, "Endpoint::NextDeadline").PrepareToSleep(); }

TimerId Endpoint::RunAfter(SaturatingDuration delay, Function<void()> task) {
  Core& core = Owned(core_, "Endpoint::RunAfter");
  return TimerId{core.task_timers().Add(AfterThisPoll(core, delay), std::move(task))};
}

bool Endpoint::CancelTimer(TimerId timer) {
  return Owned(core_, "Endpoint::CancelTimer").task_timers().Cancel(static_cast<uint64_t>(timer));
}

Task<> Endpoint::Sleep(SaturatingDuration delay) {
  Core& core = Owned(core_, "Endpoint::Sleep");
  return internal::SleepUntil(core, AfterThisPoll(core, delay));
}

void Endpoint::Spawn(Task<> task) {
  Owned(core_, "Endpoint::Spawn").spawned_tasks().Add(std::move(task));
}

Instant Endpoint::Now() { return Owned(core_, "Endpoint::Now").Now(); }

void Endpoint::SetStarting(bool starting) {
  Owned(core_, "Server::Start").server_context().starting = starting;
}

void Endpoint::BeginShutdown() { Owned(core_, "Endpoint::BeginShutdown").BeginShutdown(); }

bool Endpoint::IsDrained() {
  Core& core = Owned(core_, "Endpoint::IsDrained");
  return core.server().IsDrained(core.latest_poll());
}

void Endpoint::DetachThread() { Owned(core_, "Endpoint::DetachThread").DetachThread(); }

Mailbox Endpoint::mailbox() const { return Mailbox(Existing(core_).inbox()); }

const std::string& Endpoint::address() const { return Existing(core_).address(); }

EndpointStats Endpoint::stats() const { return Owned(core_, "Endpoint::stats").Stats(); }

}  // namespace flit
