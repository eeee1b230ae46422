#include "flit/apps/schema/status_details.h"

#include <map>
#include <utility>

#include "absl/strings/cord.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "flit/rpc/transfer/context.h"

namespace flit::apps {

void AddDetail(absl::Status& status, const StatusDetail& detail) {
  std::string url = detail.type_url;
  for (int copy = 2; status.GetPayload(url); ++copy) url = absl::StrCat(detail.type_url, "#", copy);
  if (url != internal::kNotRunPayload) status.SetPayload(url, absl::Cord(detail.value));
}

std::vector<StatusDetail> DetailsOf(const absl::Status& status) {
  std::map<std::pair<std::string, uint32_t>, std::string> by_type_and_copy;
  status.ForEachPayload([&](absl::string_view url, const absl::Cord& value) {
    const size_t mark = url.rfind('#');
    uint32_t copy = 1;
    if (mark != url.npos && absl::SimpleAtoi(url.substr(mark + 1), &copy))
      url = url.substr(0, mark);
    if (url != internal::kNotRunPayload)
      by_type_and_copy[{std::string(url), copy}] = std::string(value);
  });
  std::vector<StatusDetail> details;
  for (auto& [key, value] : by_type_and_copy) details.push_back({key.first, std::move(value)});
  return details;
}

}  // namespace flit::apps
