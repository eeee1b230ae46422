#include "flit/transport/dpdk/keeper.h"

#include <rte_log.h>
#include <rte_timer.h>

#include <algorithm>
#include <future>
#include <thread>

#include "flit/base/thread.h"
#include "flit/transport/dpdk/eal.h"

namespace flit::internal {
namespace {

constexpr Duration kWatchdogInterval = std::chrono::milliseconds(100);
constexpr Duration kFirstResetRetry = std::chrono::milliseconds(10);
constexpr Duration kLongestResetRetry = std::chrono::seconds(1);

// A virtual function cannot start until its physical one is back, which may take any time.
void ResetUntilItStarts(Port& port) {
  const char* const name = port.device().name.c_str();
  RTE_LOG(ERR, USER1, "DPDK port %s has asked to be reset\n", name);
  Duration wait = kFirstResetRetry;
  for (absl::Status status = port.Restart(); !status.ok(); status = port.Restart()) {
    if (wait == kFirstResetRetry)
      RTE_LOG(ERR, USER1, "%s; trying again\n", std::string(status.message()).c_str());
    std::this_thread::sleep_for(wait);
    wait = std::min(2 * wait, kLongestResetRetry);
  }
  RTE_LOG(ERR, USER1, "DPDK port %s is back\n", name);
}

// A driver must not be reset from inside its own callback.
int OnResetEvent(uint16_t /*port*/, rte_eth_event_type, void* wanted, void* /*details*/) {
  static_cast<WakeSignal*>(wanted)->Raise();
  return 0;
}

[[noreturn]] void KeepPort(Port& port, WakeSignal& reset_wanted) {
  const bool has_watchdog = port.device().driver->has_watchdog;
  while (true) {
    pollfd wanted = {reset_wanted.fd(), POLLIN};
    WaitForAny({&wanted, 1}, has_watchdog ? Instant::clock::now() + kWatchdogInterval : kNever);
    if (wanted.revents != 0) {
      reset_wanted.Clear();
      ResetUntilItStarts(port);
    }
    if (has_watchdog && rte_lcore_id() != LCORE_ID_ANY) rte_timer_manage();
  }
}

}  // namespace

absl::StatusOr<Port*> StartKeptPort(const std::function<absl::StatusOr<Port*>()>& start) {
  absl::StatusOr<WakeSignal> reset_wanted = WakeSignal::Create();
  if (!reset_wanted.ok()) return reset_wanted.status();
  std::promise<absl::StatusOr<Port*>> promise;
  std::future<absl::StatusOr<Port*>> started = promise.get_future();
  absl::StatusOr<std::jthread> thread = StartThread(
      "flit-dpdk-port",
      [&start, promise = std::move(promise), wanted = *std::move(reset_wanted)]() mutable {
        // A driver sets its timers on the lcore that starts it.
        EnsureMempoolCache();
        const absl::StatusOr<Port*> port = start();
        if (port.ok())
          rte_eth_dev_callback_register((*port)->device().id, RTE_ETH_EVENT_INTR_RESET,
                                        OnResetEvent, &wanted);
        promise.set_value(port);
        if (port.ok()) KeepPort(**port, wanted);
      });
  if (!thread.ok()) return thread.status();
  thread->detach();
  return started.get();
}

}  // namespace flit::internal
