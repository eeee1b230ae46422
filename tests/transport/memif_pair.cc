#include "flit/tests/transport/memif_pair.h"

#include <unistd.h>

#include <random>
#include <string>

#include "absl/strings/str_cat.h"
#include "flit/transport/dpdk/dpdk.h"

namespace flit::testing {
namespace {

absl::Status Register() {
  // The name is shared by the whole network namespace, while a sandbox repeats process ids.
  const std::string shared =
      absl::StrCat(",bsize=16384,socket=flit-test-", getpid(), "-", std::random_device()());
  DpdkOptions options = {
      .eal_args = {"--no-pci", "--no-telemetry", "--no-huge", "-m", "512", "--no-shconf",
                   "--vdev=net_memif0,role=server" + shared,
                   "--vdev=net_memif1,role=client" + shared},
      .port = "net_memif0",
      .address = "10.77.0.1/24",
      .mtu = 9000,
      .queues = 2,
      .name = "memif-a",
  };
  if (absl::Status server = RegisterDpdk(options); !server.ok()) return server;
  options.port = "net_memif1";
  options.address = "10.77.0.2/24";
  options.name = "memif-b";
  return RegisterDpdk(options);
}

}  // namespace

absl::Status RegisterMemifPair() {
  static const absl::Status* const result = new absl::Status(Register());
  return *result;
}

}  // namespace flit::testing
