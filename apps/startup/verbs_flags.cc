#include "flit/apps/startup/verbs_flags.h"

#include "absl/strings/str_cat.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {

void VerbsFlags::AddTo(Command& command) {
  command.Text("--verbs-device", "DEVICE", device, "An RDMA device, or its network interface");
  command.Count("--verbs-port", port, 1, UINT8_MAX, "The device's port, if not the first active");
  command.Text("--verbs-gid", "INDEX|IP", gid, "The GID to send from");
  command.Count("--verbs-mtu", mtu, 512, 4096, "The largest datagram, if not the port's MTU");
  command.Count("--verbs-traffic-class", traffic_class, 0, UINT8_MAX,
                "On RoCE, four times the DSCP plus the ECN bits");
  command.Count("--verbs-service-level", service_level, 0, 15, "The service level");
}

VerbsOptions VerbsFlags::Options() const {
  return {.device = device,
          .port = static_cast<uint8_t>(port),
          .gid = gid,
          .mtu = static_cast<uint32_t>(mtu),
          .traffic_class = static_cast<uint8_t>(traffic_class),
          .service_level = static_cast<uint8_t>(service_level)};
}

absl::StatusOr<internal::verbs::Choice> VerbsFlags::Choose() const {
  const auto devices = internal::verbs::SurveyDevices();
  if (!devices.ok()) return devices.status();
  absl::StatusOr<internal::verbs::Choice> choice = internal::verbs::Choose(*devices, Options());
  const std::string message(choice.status().message());
  if (absl::IsInvalidArgument(choice.status())) return UsageError(message);
  if (!devices->empty()) return choice;
  return absl::NotFoundError(message +
                             "; to try verbs on an emulated one, run the command in the test rig, "
                             "as in: tools/vm flit-bench latency --transport verbs");
}

std::vector<std::string> VerbsFlags::Given() const {
  std::vector<std::string> words;
  const auto add = [&]<typename Value>(const char* name, const Value& value) {
    if (value != Value()) words.push_back(absl::StrCat("--verbs-", name, "=", value));
  };
  add("device", device);
  add("port", port);
  add("gid", gid);
  add("mtu", mtu);
  add("traffic-class", traffic_class);
  add("service-level", service_level);
  return words;
}

}  // namespace flit::apps
