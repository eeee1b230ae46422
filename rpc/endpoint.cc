#include "flit/rpc/endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/runtime/check_options.h"
#include "flit/rpc/runtime/core.h"
#include "flit/rpc/runtime/region.h"
#include "flit/rpc/runtime/sleep.h"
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

// So that a timer that sets itself again cannot fill the poll.
Instant AfterThisPoll(Core& core, Duration delay) {
  return internal::After(core.transport().Now(), std::max(delay, Duration(1)));
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Create(const EndpointOptions& options) {
  return Create(options, nullptr);
}

absl::StatusOr<Endpoint> Endpoint::Create(const EndpointOptions& options,
                                          std::shared_ptr<internal::WorkerPool> workers) {
  if (absl::Status status = internal::CheckOptions(options); !status.ok()) return status;
  absl::StatusOr<std::shared_ptr<internal::TransportFactory>> factory = options.transport.factory_;
  if (*factory == nullptr) {
    const std::string& name = options.transport.name_;
    factory = name == "udp" ? internal::UdpFactory() : internal::FindTransport(name);
    if (!factory.ok()) return factory.status();
  }
  absl::StatusOr<std::unique_ptr<internal::Transport>> transport = (*factory)->Open(options.listen);
  if (!transport.ok()) return transport.status();
  if (options.inject_loss > 0) {
    const uint64_t seed = (*transport)->DrawSecret()[0];
    *transport = internal::WithLoss(std::move(*transport), options.inject_loss, seed);
  }
  if (workers == nullptr) workers = std::make_shared<internal::WorkerPool>(options.workers);
  return Endpoint(new Core(options, *std::move(transport), std::move(workers)));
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
  Owned(core_, "Endpoint::Handle");
  std::vector<MethodDefinition> methods;
  methods.push_back({.id = method, .run_on = where, .handler = std::move(handler)});
  if (const absl::Status status = Register(std::move(methods)); !status.ok()) {
    internal::Die(absl::StrCat("Endpoint::Handle: ", status.message()));
  }
}

absl::Status Endpoint::Register(std::vector<MethodDefinition> methods) {
  Core& core = Owned(core_, "Endpoint::Register");
  const bool needs_workers = std::ranges::count(methods, kOnWorker, &MethodDefinition::run_on) != 0;
  const absl::Status status =
      core.server().context().handlers.Add(std::move(methods), core.options().method_stats);
  if (status.ok() && needs_workers) core.dispatcher().workers().Start();
  return status;
}

Session Endpoint::Connect(std::string_view address) {
  return Session(core_, Owned(core_, "Endpoint::Connect").Connect(address));
}

MsgBuf Endpoint::Allocate(size_t size) { return Existing(core_).pool().Allocate(size); }

absl::StatusOr<MsgBuf> Endpoint::TryAllocate(size_t size) {
  return Existing(core_).pool().TryAllocate(size);
}

MsgBuf Endpoint::Copy(std::span<const std::byte> bytes) {
  return Existing(core_).pool().Copy(bytes);
}

absl::StatusOr<MemoryRegion> Endpoint::RegisterMemory(std::span<std::byte> memory) {
  if (memory.empty()) return absl::InvalidArgumentError("cannot register zero bytes of memory");
  auto registration = Existing(core_).transport().Register(memory);
  if (!registration.ok()) return registration.status();
  return MemoryRegion(std::make_shared<internal::Region>(
      internal::Region{memory, *std::move(registration), core_->inbox()}));
}

bool Endpoint::Poll() { return Owned(core_, "Endpoint::Poll").Poll(); }

bool Endpoint::RunOnce(Duration max_wait) {
  return Owned(core_, "Endpoint::RunOnce").RunOnce(max_wait);
}

int Endpoint::descriptor() {
  Owned(core_, "Endpoint::descriptor").inbox()->WakeAlways();
  return core_->transport().Descriptor();
}

Instant Endpoint::NextDeadline() { return Owned(core_, "Endpoint::NextDeadline").PrepareToSleep(); }

TimerId Endpoint::RunAfter(Duration delay, Function<void()> task) {
  Core& core = Owned(core_, "Endpoint::RunAfter");
  return TimerId{core.task_timers().Add(AfterThisPoll(core, delay), std::move(task))};
}

bool Endpoint::CancelTimer(TimerId timer) {
  return Owned(core_, "Endpoint::CancelTimer").task_timers().Cancel(static_cast<uint64_t>(timer));
}

Task<> Endpoint::Sleep(Duration delay) {
  Core& core = Owned(core_, "Endpoint::Sleep");
  return internal::SleepUntil(core, AfterThisPoll(core, delay));
}

void Endpoint::Spawn(Task<> task) {
  Owned(core_, "Endpoint::Spawn").spawned_tasks().Add(std::move(task));
}

Instant Endpoint::Now() { return Owned(core_, "Endpoint::Now").transport().Now(); }

void Endpoint::BeginShutdown() {
  Owned(core_, "Endpoint::BeginShutdown").server().context().draining = true;
}

bool Endpoint::IsDrained() {
  Core& core = Owned(core_, "Endpoint::IsDrained");
  return core.server().IsDrained(core.latest_poll());
}

void Endpoint::DetachThread() { Owned(core_, "Endpoint::DetachThread").DetachThread(); }

Mailbox Endpoint::mailbox() const { return Mailbox(Existing(core_).inbox()); }

const std::string& Endpoint::address() const { return Existing(core_).address(); }

EndpointStats Endpoint::stats() const { return Owned(core_, "Endpoint::stats").Stats(); }

}  // namespace flit
