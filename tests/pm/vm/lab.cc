#include "flit/tests/pm/vm/lab.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <cstring>
#include <fstream>
#include <optional>
#include <vector>

#include "flit/apps/pm/rdma/rdma.h"
#include "flit/apps/pm/service.h"
#include "flit/tests/rpc/security/test_keys.h"
#include "flit/tests/rpc/support.h"

namespace flit::testing {
namespace {

constexpr char kTmpfsFile[] = "/dev/shm/region";
constexpr size_t kMetadataBytes = 8 << 10;

void Wipe(Medium medium) {
  if (medium == Medium::kTmpfs) {
    unlink(kTmpfsFile);
    return;
  }
  std::memset(DaxMemory().data(), 0, kRegionBytes);
  std::memset(DaxMemory().last(kMetadataBytes).data(), 0, kMetadataBytes);
}

pm::Grant ReadersGrant() { return {"k2", kRegionName, pm::Access::kRead}; }

class Lab {
 public:
  explicit Lab(const std::string& host)
      : host_(host), control_(Must(Endpoint::Create({.listen = host + kLabPort}))) {
    On(kLabStart, [this](Bench& bench, const LabOrder& order) { return Start(bench, order); });
    On(kLabStats, [](Bench& bench, const LabOrder&) {
      const pm::ServiceStats stats = bench.service->stats();
      return std::string(reinterpret_cast<const char*>(&stats), sizeof(stats));
    });
    On(kLabRevoke, [](Bench& bench, const LabOrder&) {
      return bench.service->SetGrants({ReadersGrant()}).ToString();
    });
    for (const LabMethod method : {kLabFreeze, kLabThaw}) {
      On(method, [method](Bench& bench, const LabOrder&) {
        bench.frozen = method == kLabFreeze;
        return std::string();
      });
    }
    On(kLabPeek, [](Bench&, const LabOrder&) {
      return std::string(reinterpret_cast<const char*>(DaxMemory().data()), 4096);
    });
  }

  void PollAndWait() {
    control_.Poll();
    std::vector<Endpoint*> endpoints = {&control_};
    for (Bench& bench : benches_) {
      if (!bench.endpoint || bench.frozen) continue;
      bench.endpoint->Poll();
      endpoints.push_back(&*bench.endpoint);
    }
    std::vector<pollfd> descriptors;
    const Instant now = control_.Now();
    Instant until = now + std::chrono::milliseconds(50);
    for (Endpoint* endpoint : endpoints) {
      descriptors.push_back({.fd = endpoint->descriptor(), .events = POLLIN});
      until = std::clamp(endpoint->NextDeadline(), now, until);
    }
    const auto wait = std::chrono::ceil<std::chrono::milliseconds>(until - now);
    poll(descriptors.data(), descriptors.size(), static_cast<int>(wait.count()));
  }

 private:
  struct Bench {
    std::optional<pm::Service> service;
    std::optional<Endpoint> endpoint;
    bool frozen = false;
  };

  template <typename Action>
  void On(LabMethod method, Action action) {
    control_.Handle(method, [this, action](Request request) {
      LabOrder order;
      std::memcpy(static_cast<void*>(&order), request.body().data(), sizeof(order));
      const std::string reply = action(benches_.at(static_cast<size_t>(order.medium)), order);
      std::move(request).Reply(control_.Copy(reply));
    });
  }

  std::string Start(Bench& bench, const LabOrder& order) {
    bench.endpoint.reset();
    bench.service.reset();
    bench.frozen = false;
    if (!order.keep_contents) Wipe(order.medium);
    const bool tmpfs = order.medium == Medium::kTmpfs;
    std::vector<pm::Grant> grants;
    if (order.keyed) grants = {{"k1", kRegionName, pm::Access::kReadWrite}, ReadersGrant()};
    bench.service = Must(pm::Service::Open({.regions = {{.name = kRegionName,
                                                         .path = tmpfs ? kTmpfsFile : kDaxDevice,
                                                         .size = kRegionBytes,
                                                         .create = !order.keep_contents}},
                                            .grants = grants,
                                            .emulated = tmpfs,
                                            .rdma = order.rdma ? rdma_ : nullptr,
                                            .allow_cleartext_rdma = order.allow_cleartext_rdma}));
    EndpointOptions options = {.listen = host_ + ":0"};
    if (order.keyed) options.keys = KeysNumbered({1, 2, 3});
    bench.endpoint = Must(Endpoint::Create(options));
    bench.service->Serve(*bench.endpoint);
    return bench.endpoint->address();
  }

  const std::string host_;
  const std::shared_ptr<pm::Rdma> rdma_ = Must(pm::OpenRdma());
  std::array<Bench, 2> benches_;
  Endpoint control_;
};

}  // namespace

std::span<std::byte> DaxMemory() {
  static const std::span<std::byte> memory = [] {
    size_t size = 0;
    std::ifstream("/sys/bus/dax/devices/dax0.0/size") >> size;
    const int device = open(kDaxDevice, O_RDWR | O_CLOEXEC);
    void* const start = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, device, 0);
    if (start == MAP_FAILED) {
      std::perror(kDaxDevice);
      std::abort();
    }
    close(device);
    return std::span(static_cast<std::byte*>(start), size);
  }();
  return memory;
}

void RunLab(const std::string& host, const std::atomic<bool>& stop) {
  Lab lab(host);
  while (!stop) lab.PollAndWait();
}

}  // namespace flit::testing
