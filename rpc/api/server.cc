// Implements Server.
#include "flit/rpc/server.h"

#include <sched.h>

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/base/die.h"
#include "flit/base/exception_barrier.h"
#include "flit/base/fork.h"
#include "flit/base/thread.h"
#include "flit/base/timers.h"
#include "flit/rpc/api/check_options.h"
#include "flit/rpc/api/dispatch_thread.h"
#include "flit/rpc/api/open_rails.h"
#include "flit/rpc/runtime/inherited.h"
#include "flit/rpc/runtime/shard.h"
#include "flit/rpc/runtime/worker_pool.h"
#include "flit/transport/address.h"

namespace flit {
namespace {

using internal::DispatchThread;

constexpr int kPortSearches = 100;

// The CPUs to pin to; none if the threads are to float.
absl::StatusOr<std::vector<int>> ChooseCpus(const ServerOptions& options) {
  std::vector<int> cpus;
  cpu_set_t allowed;
  if (!options.pin_threads.value_or(!options.cpus.empty()) ||
      sched_getaffinity(0, sizeof(allowed), &allowed) != 0)
    return cpus;
  if (options.cpus.empty()) {
    for (int cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
      if (CPU_ISSET(cpu, &allowed)) cpus.push_back(cpu);
    }
    return cpus;
  }
  // The caller may itself be pinned, so its own mask does not say where other threads can run.
  for (const int cpu : options.cpus) {
    bool usable = false;
    auto trial =
        internal::StartThread("flit-trial", [&] { usable = internal::PinThisThread(cpu); });
    if (!trial.ok()) return trial.status();
    trial->join();
    if (!usable) {
      return absl::InvalidArgumentError(absl::StrCat("cpus: this process cannot run on CPU ", cpu));
    }
  }
  return options.cpus;
}

// Whether some rail's port is 0.
absl::StatusOr<bool> PicksPorts(const EndpointOptions& options) {
  bool picks = false;
  for (size_t rail = 0; rail <= options.rails.size(); ++rail) {
    const absl::StatusOr<internal::HostPort> address =
        internal::ParseHostPort(rail == 0 ? options.listen : options.rails[rail - 1].address);
    if (!address.ok()) return address.status();
    picks |= address->port == 0;
  }
  return picks;
}

}  // namespace

class Server::Shards {
 public:
  explicit Shards(const ServerOptions& options)
      : workers_(std::make_shared<internal::WorkerPool>(options.workers)),
        standing_(new internal::ServerStanding{static_cast<uint16_t>(options.threads),
                                               options.single_port && options.threads > 1}) {}

  absl::Status BindOnePort(const EndpointOptions& options) {
    auto all = internal::OpenedRails::OpenShared(options, standing_->threads);
    if (!all.ok()) return all.status();
    for (internal::OpenedRails& rails : *all) Add(options, std::move(rails));
    return absl::OkStatus();
  }

  // Opens an endpoint on each of a run of ports, of every rail.
  absl::Status BindRunOfPorts(EndpointOptions options) {
    const int count = standing_->threads;
    threads_.clear();
    for (int shard = 0; shard < count; ++shard) {
      absl::StatusOr<internal::OpenedRails> rails = internal::OpenedRails::Open(options);
      if (!rails.ok()) return rails.status();
      Add(options, *std::move(rails));
      const std::vector<std::string> bound = internal::SplitAddresses(threads_.back().address());
      for (size_t rail = 0; rail < bound.size(); ++rail) {
        const uint16_t port = internal::ParseHostPort(bound[rail])->port;
        if (port + (count - shard - 1) > UINT16_MAX) {
          return absl::OutOfRangeError(absl::StrCat(count, " threads need ports past 65535"));
        }
        std::string& next = rail == 0 ? options.listen : options.rails[rail - 1].address;
        next = internal::FormatHostPort(
            {internal::ParseHostPort(next)->host, static_cast<uint16_t>(port + 1)});
      }
    }
    return absl::OkStatus();
  }

  // After an error, only the shards whose threads have started are left, to be shut down.
  absl::Status Start(const std::vector<int>& cpus, const CheckedSetup& setup) {
    absl::Status status;
    std::promise<void> go;
    const std::shared_future<void> all_set_up = go.get_future();
    int started = 0;
    for (int shard = 0; shard < size() && status.ok(); ++shard) {
      const absl::Status thread = threads_[shard].Start(
          cpus.empty() ? std::nullopt : std::optional(cpus[shard % cpus.size()]),
          [&](Endpoint& endpoint) {
            endpoint.SetStarting(true);
            status = RunSetup(setup, endpoint, shard);
            fork_.DieIfInherited();
            endpoint.SetStarting(!status.ok());
          },
          all_set_up);
      started += thread.ok() ? 1 : 0;
      status.Update(thread);
    }
    while (size() > started) threads_.pop_back();
    go.set_value();
    return status;
  }

  bool inherited() const { return fork_.inherited(); }

  absl::Status Shutdown(Instant deadline) {
    if (inherited()) return internal::Inherited();
    if (workers_->IsWorkerThread() || OnDispatchThread()) {
      return absl::FailedPreconditionError(
          "a server cannot be shut down by one of its own threads");
    }
    std::call_once(shut_down_, [&] {
      shutting_down_ = true;
      undrained_ = size();
      for (DispatchThread& thread : threads_) thread.BeginShutdown(deadline, undrained_);
      for (DispatchThread& thread : threads_) thread.Join();
    });
    if (undrained_ == 0) return absl::OkStatus();
    return absl::DeadlineExceededError("calls were still unfinished when the server shut down");
  }

  void SetServing(bool serving) { standing_->serving = serving; }
  bool serving() const { return standing_->serving && !shutting_down_; }

  int size() const { return static_cast<int>(threads_.size()); }

  DispatchThread& at(int shard) {
    if (shard < 0 || shard >= size())
      internal::Die(absl::StrCat("the server has no shard ", shard));
    return threads_[shard];
  }

  bool OnDispatchThread() const {
    return std::ranges::any_of(threads_, &DispatchThread::IsThisThread);
  }

 private:
  void Add(const EndpointOptions& options, internal::OpenedRails rails) {
    const auto thread = static_cast<uint16_t>(size());
    threads_.emplace_back(Endpoint(options, std::move(rails), {workers_, standing_, thread}));
  }

  absl::Status RunSetup(const CheckedSetup& setup, Endpoint& endpoint, int shard) {
    try {
      const absl::Status status = setup(endpoint, shard);
      return status.ok() ? workers_->start_failure() : status;
    } catch (...) {
      return absl::InternalError(internal::DescribeException("the server's set-up"));
    }
  }

  const std::shared_ptr<internal::WorkerPool> workers_;
  const std::shared_ptr<internal::ServerStanding> standing_;
  std::deque<DispatchThread> threads_;
  std::atomic<bool> shutting_down_ = false;
  std::once_flag shut_down_;
  std::atomic<int> undrained_ = 0;
  internal::ForkWatch fork_;
};

absl::StatusOr<Server> Server::Start(const ServerOptions& options, const Setup& setup) {
  return StartChecked(options, [&](Endpoint& endpoint, int shard) {
    if (setup) setup(endpoint, shard);
    return absl::OkStatus();
  });
}

absl::StatusOr<Server> Server::StartChecked(const ServerOptions& options,
                                            const CheckedSetup& setup) {
  if (options.threads < 1 || options.threads > internal::kMostThreads) {
    return absl::InvalidArgumentError("threads must be from 1 to 1,024");
  }
  if (options.single_port && options.threads > int{internal::PortSharing::kMostMembers}) {
    return absl::InvalidArgumentError("threads must be at most 256 with single_port");
  }
  EndpointOptions endpoint = options.endpoint;
  endpoint.workers = options.workers;
  endpoint.listen = options.listen;
  if (absl::Status status = internal::CheckOptions(endpoint); !status.ok()) return status;
  const absl::StatusOr<bool> picks_ports = PicksPorts(endpoint);
  if (!picks_ports.ok()) return picks_ports.status();
  const absl::StatusOr<std::vector<int>> cpus = ChooseCpus(options);
  if (!cpus.ok()) return cpus.status();

  auto shards = std::make_unique<Shards>(options);
  absl::Status bound;
  for (int search = 0; search < (*picks_ports ? kPortSearches : 1); ++search) {
    bound = options.single_port ? shards->BindOnePort(endpoint) : shards->BindRunOfPorts(endpoint);
    if (!absl::IsAlreadyExists(bound) && !absl::IsOutOfRange(bound)) break;
  }
  if (!bound.ok()) return bound;
  const absl::Status set_up = shards->Start(*cpus, setup);
  Server server(std::move(shards));
  if (!set_up.ok()) return set_up;
  return server;
}

Server::Server(std::unique_ptr<Shards> shards) : shards_(std::move(shards)) {}

Server::Server(Server&& other) noexcept = default;

Server& Server::operator=(Server&& other) noexcept {
  Server previous(std::move(other));
  std::swap(shards_, previous.shards_);
  return *this;
}

Server::~Server() {
  // A child of fork() has none of the threads to stop.
  if (shards_ != nullptr && shards_->inherited()) std::ignore = shards_.release();
  if (shards_ != nullptr && absl::IsFailedPrecondition(Shutdown(std::chrono::seconds(1)))) {
    internal::Die("a server was destroyed by one of its own threads");
  }
}

Server::Shards& Server::existing() const {
  if (shards_ == nullptr) internal::Die("a moved-from Server was used");
  return *shards_;
}

absl::Status Server::Shutdown(Instant deadline) { return existing().Shutdown(deadline); }

absl::Status Server::Shutdown(SaturatingDuration grace) {
  return Shutdown(internal::After(std::chrono::steady_clock::now(), grace));
}

void Server::SetServing(bool serving) { existing().SetServing(serving); }

bool Server::serving() const { return existing().serving(); }

int Server::shards() const { return existing().size(); }

const std::string& Server::address(int shard) const { return existing().at(shard).address(); }

Mailbox Server::mailbox(int shard) const { return existing().at(shard).mailbox(); }

std::vector<std::optional<EndpointStats>> Server::AllStats(SaturatingDuration patience) const {
  if (existing().inherited()) return std::vector<std::optional<EndpointStats>>(shards());
  const Instant deadline = internal::After(std::chrono::steady_clock::now(), patience);
  std::vector<std::shared_future<EndpointStats>> asked;
  for (int shard = 0; shard < shards(); ++shard)
    asked.push_back(existing().at(shard).AskForStats());
  std::vector<std::optional<EndpointStats>> all(asked.size());
  for (size_t shard = 0; shard < asked.size(); ++shard) {
    if (asked[shard].wait_until(deadline) == std::future_status::ready)
      all[shard] = asked[shard].get();
  }
  return all;
}

EndpointStats Server::stats(int shard) const {
  DispatchThread& thread = existing().at(shard);
  if (existing().inherited()) return {};
  if (!thread.IsThisThread() && existing().OnDispatchThread()) {
    internal::Die("Server::stats would make one dispatch thread wait for another");
  }
  return thread.AskForStats().get();
}

}  // namespace flit
