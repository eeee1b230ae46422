// The server of remote persistent memory. docs/services/pm.md shows how to use it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "flit/apps/pm/types.h"
#include "flit/rpc/endpoint.h"

namespace flit::pm {

namespace internal {
class Host;
}

// Later releases may add fields to these structs: initialise them by name.

struct RegionSpec {
  std::string name;  // 1 to 64 letters, digits and ". _ -".
  std::string path;  // A devdax device or a file.
  uint64_t size = 0;
  // Makes a region of zeros if the file is missing, or if the file or device is blank. Set it only
  // for the first opening: later, it would hide the loss of the data.
  bool create = false;
};

// Lets the holder of a key open handles.
struct Grant {
  std::string key;  // Its name in the server's keyring.
  std::string region;
  Access access = Access::kRead;
  std::optional<Range> range = {};  // Unset: all of it.
};

struct ServiceOptions {
  std::vector<RegionSpec> regions = {};
  // All that is allowed. A client without a key may do everything if the service has never been
  // given a grant, and otherwise nothing.
  std::vector<Grant> grants = {};
  // Lets regions in volatile memory, such as tmpfs, serve persistent flushes, as kEmulated.
  bool emulated = false;
  // Needed for any path but kRpc.
  std::shared_ptr<Rdma> rdma = {};
  // Lets keyed sessions, once authenticated, write by RDMA, which nothing encrypts.
  bool allow_cleartext_rdma = false;
  // What each key, or without keys each host, may write, read and verify in a second; its requests
  // wait their turn. Zero: no limit. RDMA would bypass a limit, so with one all take the RPC path.
  uint64_t client_bytes_per_s = 0;
};

struct ServiceStats {
  uint64_t requests = 0;  // Calls that carried operations.
  uint64_t drains = 0;    // Persistent and deep ones, among those operations.
  uint64_t syncs = 0;     // Each serves all the drains that were waiting.
  uint64_t handles = 0;   // Open now.
};

// Serves regions on one endpoint. Whatever may wait for a device runs on threads of its own.
// In a child of fork(), an inherited one refuses clients and new grants, and holds no file.
class Service {
 public:
  static constexpr size_t kMaxHandles = 4096;

  // Opens and locks every region. It refuses, and leaves untouched, one that is in use, has another
  // size, or holds anything but a region or zeros. NOT_FOUND: one is missing or blank, and `create`
  // is not set.
  static absl::StatusOr<Service> Open(const ServiceOptions& options);

  // Once, on the endpoint's thread. The endpoint must stay in place. The regions stay open until
  // both it and this object are gone.
  void Serve(Endpoint& endpoint);

  // Replaces the grants, and before it returns revokes the handles that they no longer cover, RDMA
  // access included. Taking a key out of the keyring does not end that access: drop its grants too.
  // After Serve, use it on the endpoint's thread, or once the endpoint is gone. An error changes
  // nothing.
  absl::Status SetGrants(std::vector<Grant> grants);

  // Thread-safe. NOT_FOUND: no such region.
  absl::StatusOr<Durability> durability(const std::string& region) const;

  // On the endpoint's thread, or once the endpoint is gone.
  ServiceStats stats() const;

 private:
  explicit Service(std::shared_ptr<internal::Host> host) : host_(std::move(host)) {}

  std::shared_ptr<internal::Host> host_;
};

}  // namespace flit::pm
