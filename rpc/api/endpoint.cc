// Implements Endpoint, mostly by checking the calling thread and forwarding to Core.
#include "flit/rpc/endpoint.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/rpc/api/check_options.h"
#include "flit/rpc/api/inspection.h"
#include "flit/rpc/api/open_rails.h"
#include "flit/rpc/runtime/core.h"
#include "flit/rpc/runtime/inherited.h"
#include "flit/rpc/runtime/registered_memory.h"
#include "flit/rpc/runtime/sleep.h"
#include "flit/rpc/streams/endpoint_streams.h"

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

absl::Status AddMethods(Core& core, std::vector<MethodDefinition> methods) {
  for (MethodDefinition& method : methods) {
    if (!method.stream_handler) continue;
    if (method.handler) {
      return absl::InvalidArgumentError(
          absl::StrCat("method ", method.id, " has both a handler and a stream_handler"));
    }
    method.handler = [&streams = internal::EndpointStreams::Of(core).server()](Request open) {
      streams.OnOpen(std::move(open));
    };
  }
  return core.server_context().handlers.Add(std::move(methods), core.options());
}

// The delay is at least a nanosecond, so that a timer that sets itself again cannot fill the poll.
Instant AfterThisPoll(Core& core, Duration delay) {
  return internal::After(core.Now(), std::max(delay, Duration(1)));
}

}  // namespace

absl::StatusOr<Endpoint> Endpoint::Create(const EndpointOptions& options) {
  if (absl::Status status = internal::CheckOptions(options); !status.ok()) return status;
  absl::StatusOr<internal::OpenedRails> rails = internal::OpenedRails::Open(options);
  if (!rails.ok()) return rails.status();
  return Endpoint(options, *std::move(rails),
                  {std::make_shared<internal::WorkerPool>(options.workers),
                   std::make_shared<internal::ServerStanding>()});
}

Endpoint::Endpoint(const EndpointOptions& options, internal::OpenedRails rails,
                   internal::Shard shard)
    : core_(new Core(options, std::move(rails.devices), std::move(rails.environment),
                     std::move(shard))) {
  core_->SetStreams(std::make_unique<internal::EndpointStreams>(*core_));
  if (!options.listen.empty()) internal::ServeInspection(*core_);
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

void Endpoint::HandleStream(MethodId method, StreamHandler handler) {
  HandleStream(method, kOnDispatchThread, std::move(handler));
}

void Endpoint::HandleStream(MethodId method, RunOn where, StreamHandler handler) {
  Core& core = Owned(core_, "Endpoint::HandleStream");
  std::vector<MethodDefinition> methods;
  methods.push_back({.id = method, .run_on = where, .stream_handler = std::move(handler)});
  if (const absl::Status status = AddMethods(core, std::move(methods)); !status.ok()) {
    internal::Die(absl::StrCat("Endpoint::HandleStream: ", status.message()));
  }
}

absl::Status Endpoint::Register(std::vector<MethodDefinition> methods) {
  Core& core = Owned(core_, "Endpoint::Register");
  const auto needs_workers = [](const MethodDefinition& method) {
    return method.run_on == kOnWorker && !method.stream_handler;
  };
  if (std::ranges::any_of(methods, needs_workers)) {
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

void Endpoint::SetServing(bool serving) { Existing(core_).standing().serving = serving; }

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
