#include "flit/apps/bench/doctor/output.h"

#include <nlohmann/json.hpp>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "flit/apps/cli/units.h"
#include "flit/apps/support/errors.h"

namespace flit::bench::doctor {
namespace {

namespace verbs = internal::verbs;
using absl::StrCat;
using apps::FormatSize;
using Json = nlohmann::ordered_json;

class Page {
 public:
  void Heading(const char* heading) {
    absl::StrAppend(&text_, text_.empty() ? "" : "\n", heading, "\n");
  }
  void Row(const std::string& label, const std::string& value) {
    absl::StrAppendFormat(&text_, "  %-15s %s\n", apps::OneLine(label), apps::OneLine(value));
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void ListDevices(const Machine& machine, Page& page) {
  page.Heading("RDMA devices");
  if (machine.rdma_devices.empty()) page.Row("none", "");
  for (const verbs::DeviceInfo& device : machine.rdma_devices) {
    if (!device.problem.ok()) page.Row(device.name, std::string(device.problem.message()));
    for (const verbs::PortInfo& port : device.ports) {
      page.Row(StrCat(device.name, " port ", port.number),
               StrCat(NameOf(port.state), ", ", NameOf(port.link_layer), ", MTU ", port.active_mtu,
                      port.lid != 0 ? StrCat(", LID ", port.lid) : ""));
      for (const verbs::GidInfo& gid : port.gids) {
        page.Row(StrCat("  GID ", gid.index),
                 StrCat(gid.address.ToString(), ", ", NameOf(gid.type),
                        gid.interface.empty() ? "" : ", ", gid.interface));
      }
    }
  }
  page.Heading("PCI Ethernet devices");
  if (machine.nics.empty()) page.Row("none", "");
  for (const PciNic& nic : machine.nics) {
    page.Row(nic.address,
             StrCat(nic.driver.empty() ? "no driver" : nic.driver,
                    nic.interface.empty()
                        ? ""
                        : StrCat(", ", nic.interface, nic.interface_up ? " (up)" : " (down)")));
  }
}

void ListLimits(const Machine& machine, Page& page) {
  constexpr char kExempt[] = "; this user may exceed it";
  page.Heading("Limits");
  for (const HugepagePool& pool : machine.hugepages) {
    page.Row("hugepages",
             StrCat(pool.free, " of ", pool.total, " free, of ", FormatSize(pool.page_bytes)));
  }
  page.Row("memlock", !machine.memlock_bytes ? "unlimited"
                                             : StrCat(FormatSize(*machine.memlock_bytes),
                                                      machine.may_exceed_memlock ? kExempt : ""));
  const auto size = [](uint64_t bytes) { return bytes == 0 ? "unknown" : FormatSize(bytes); };
  page.Row("socket buffers", StrCat(size(machine.rmem_max), " to receive, ", size(machine.wmem_max),
                                    " to send", machine.may_exceed_socket_limits ? kExempt : ""));
}

Json ToJson(const verbs::DeviceInfo& device) {
  Json ports = Json::array();
  for (const verbs::PortInfo& port : device.ports) {
    Json gids = Json::array();
    for (const verbs::GidInfo& gid : port.gids) {
      gids.push_back({{"index", gid.index},
                      {"type", NameOf(gid.type)},
                      {"address", gid.address.ToString()},
                      {"interface", gid.interface}});
    }
    ports.push_back({{"port", port.number},
                     {"state", NameOf(port.state)},
                     {"link_layer", NameOf(port.link_layer)},
                     {"mtu", port.active_mtu},
                     {"lid", port.lid},
                     {"gids", gids}});
  }
  return {{"name", device.name}, {"ports", ports}};
}

}  // namespace

std::string ToText(const Machine& machine, std::span<const Diagnosis> diagnoses) {
  Page page;
  page.Heading("Transports");
  for (const Diagnosis& each : diagnoses) {
    page.Row(each.transport, StrCat(each.usable ? "usable: " : "not usable: ", each.detail));
  }
  ListDevices(machine, page);
  ListLimits(machine, page);
  page.Heading("Problems");
  size_t problems = 0;
  for (const Diagnosis& each : diagnoses) {
    for (const Problem& problem : each.problems) {
      ++problems;
      page.Row(each.transport, problem.what);
      page.Row("  to fix it", problem.fix);
    }
  }
  if (problems == 0) page.Row("none", "");
  return page.text();
}

std::string ToJson(const Machine& machine, std::span<const Diagnosis> diagnoses) {
  Json report = {{"transports", Json::object()},
                 {"rdma_devices", Json::array()},
                 {"pci_nics", Json::array()},
                 {"hugepages", Json::array()},
                 {"memlock_bytes", machine.memlock_bytes ? Json(*machine.memlock_bytes) : Json()},
                 {"rmem_max", machine.rmem_max},
                 {"wmem_max", machine.wmem_max},
                 {"problems", Json::array()}};
  for (const Diagnosis& each : diagnoses) {
    report["transports"][each.transport] = {{"usable", each.usable}, {"detail", each.detail}};
    for (const Problem& problem : each.problems) {
      report["problems"].push_back(
          {{"transport", each.transport}, {"problem", problem.what}, {"fix", problem.fix}});
    }
  }
  for (const verbs::DeviceInfo& device : machine.rdma_devices) {
    report["rdma_devices"].push_back(ToJson(device));
  }
  for (const PciNic& nic : machine.nics) {
    report["pci_nics"].push_back(
        {{"address", nic.address}, {"driver", nic.driver}, {"interface", nic.interface}});
  }
  for (const HugepagePool& pool : machine.hugepages) {
    report["hugepages"].push_back(
        {{"page_bytes", pool.page_bytes}, {"total", pool.total}, {"free", pool.free}});
  }
  return report.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

}  // namespace flit::bench::doctor
