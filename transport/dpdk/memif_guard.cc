#include "flit/transport/dpdk/memif_guard.h"

#include <rte_alarm.h>
#include <rte_interrupts.h>

#include <mutex>
#include <vector>

#include "flit/transport/dpdk/eal_log.h"

namespace flit::internal {
namespace {

struct Guard {
  std::mutex mutex;
  std::vector<Port*> ports;
  std::vector<Port*> paused;  // Only DPDK's control thread uses this.
};

Guard& TheGuard() {
  static Guard* const guard = new Guard;
  return *guard;
}

void ResumePorts(void* /*unused*/) {
  for (Port* port : TheGuard().paused) port->Resume();
  TheGuard().paused.clear();
}

void PausePorts() {
  Guard& guard = TheGuard();
  if (rte_thread_is_intr() == 0 || !guard.paused.empty()) return;
  // Alarms run on this thread too, and so only after the driver's handler has returned.
  if (rte_eal_alarm_set(/*us=*/1, ResumePorts, nullptr) != 0) return;
  const std::lock_guard lock(guard.mutex);
  guard.paused = guard.ports;
  for (Port* port : guard.paused) port->Pause();
}

}  // namespace

void GuardAgainstMemifDisconnects(Port& port) {
  {
    const std::lock_guard lock(TheGuard().mutex);
    TheGuard().ports.push_back(&port);
  }
  ObserveDpdkLog("pmd.net.memif", PausePorts);
}

}  // namespace flit::internal
