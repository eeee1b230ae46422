// Server: a dispatch thread, with an Endpoint of its own, for each core that serves.
#pragma once

#include <chrono>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/rpc/endpoint.h"

namespace flit {

// Later releases may add fields: initialise them by name.
struct ServerOptions {
  // Dispatch thread i listens on this port plus i. Port 0 picks a free run of ports. The same
  // goes for each of `endpoint.rails`.
  std::string listen = "127.0.0.1:0";
  int threads = 1;
  // Threads for kOnWorker handlers, shared by all dispatch threads.
  int workers = 1;
  // If pinned, dispatch thread i runs on cpus[i % cpus.size()]. Empty: the CPUs that the caller may
  // use.
  std::vector<int> cpus = {};
  // Unset: the threads are pinned only if `cpus` is given.
  std::optional<bool> pin_threads = {};
  // The options of every endpoint, except that `listen` and `workers` above replace its own.
  EndpointOptions endpoint = {};
  // All dispatch threads listen on the port of `listen`: at most 256, on kernel UDP or DPDK. A
  // session reaches one of them at random, and a ReplicaSet all.
  bool single_port = false;
};

// Thread-safe. Its threads take none of the application's signals. In a child of fork() it serves
// nothing, and may be destroyed.
class Server {
 public:
  // Runs on each dispatch thread in turn, before Start returns. The endpoint stays valid, and in
  // place, until the server has shut down. It serves nothing meanwhile unless the set-up polls it,
  // as a blocking call does; then a method that is not there yet gives UNAVAILABLE.
  using Setup = std::function<void(Endpoint& endpoint, int shard)>;

  // The errors are those of Endpoint::Create, after which `setup` has not run; RESOURCE_EXHAUSTED
  // if a thread cannot start; and INTERNAL if `setup` throws.
  static absl::StatusOr<Server> Start(const ServerOptions& options, const Setup& setup);

  // The same for a set-up that can fail. Its first error stops the server, and is returned.
  template <typename F>
    requires std::same_as<std::invoke_result_t<F&, Endpoint&, int>, absl::Status>
  static absl::StatusOr<Server> Start(const ServerOptions& options, F&& setup) {
    return StartChecked(options, std::ref(setup));
  }

  // One that was moved from may only be assigned to or destroyed.
  Server(Server&& other) noexcept;
  Server& operator=(Server&& other) noexcept;

  // Shuts down, with a second's grace.
  ~Server();

  // Refuses new calls as "did not run", finishes those accepted, and stops the threads. Gives
  // DEADLINE_EXCEEDED if some were still unfinished at the deadline; even then it waits for
  // handlers that are executing. From a dispatch thread or worker it gives FAILED_PRECONDITION.
  absl::Status Shutdown(Instant deadline);
  absl::Status Shutdown(SaturatingDuration grace);

  // Sets what health checks report. Calls are served either way, but replica sets send none while
  // it is false. It is true at first, and false once Shutdown has begun.
  void SetServing(bool serving);
  bool serving() const;

  int shards() const;
  const std::string& address(int shard = 0) const;  // See Endpoint::address.
  Mailbox mailbox(int shard) const;

  // Asks the shard and waits for its answer, so a dispatch thread may ask only for its own. After
  // Shutdown, gives the final figures.
  EndpointStats stats(int shard) const;
  // Asks all shards at once. Those that are too busy to answer within `patience` give nullopt.
  std::vector<std::optional<EndpointStats>> AllStats(SaturatingDuration patience) const;

 private:
  class Shards;
  using CheckedSetup = std::function<absl::Status(Endpoint&, int)>;

  static absl::StatusOr<Server> StartChecked(const ServerOptions& options,
                                             const CheckedSetup& setup);

  explicit Server(std::unique_ptr<Shards> shards);
  Shards& existing() const;

  std::unique_ptr<Shards> shards_;
};

}  // namespace flit
