#include "flit/apps/cli/report.h"

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <nlohmann/json.hpp>
#include <utility>

#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "flit/apps/support/errors.h"

namespace flit::apps {
namespace {

using Json = nlohmann::ordered_json;

void Flatten(const Json& object, const std::string& prefix, Report& report) {
  for (const auto& member : object.items()) {
    const std::string key = prefix + member.key();
    const Json& value = member.value();
    if (value.is_object()) {
      Flatten(value, key + ".", report);
    } else if (value.is_number_unsigned()) {
      report.Set(key, value.get<uint64_t>());
    } else if (value.is_number()) {
      report.Set(key, value.get<double>());
    } else if (value.is_string()) {
      report.Set(key, value.get<std::string>());
    }
  }
}

Json ToObject(const Report& report) {
  Json object = Json::object();
  for (const Report::Entry& entry : report.entries()) {
    Json* member = &object;
    for (const auto name : absl::StrSplit(entry.key, '.')) member = &(*member)[std::string(name)];
    std::visit([&](const auto& value) { *member = value; }, entry.value);
  }
  return object;
}

std::string OnOneLine(const Json& json) {
  return json.dump(-1, ' ', false, Json::error_handler_t::replace) + "\n";
}

std::string Show(uint64_t count) { return std::to_string(count); }
std::string Show(double number) { return FormatNumber(number); }
std::string Show(const std::string& text) { return OneLine(text); }

}  // namespace

absl::StatusOr<Report> Report::FromJson(std::string_view json) {
  const Json object = Json::parse(json, nullptr, /*allow_exceptions=*/false);
  if (!object.is_object()) return absl::DataLossError("the report is not a JSON object");
  Report report;
  Flatten(object, "", report);
  return report;
}

void Report::Set(std::string key, Value value) {
  const double* const number = std::get_if<double>(&value);
  if (number != nullptr && !std::isfinite(*number)) return;
  if (const auto entry = std::ranges::find(entries_, key, &Entry::key); entry != entries_.end()) {
    entry->value = std::move(value);
  } else {
    entries_.push_back({std::move(key), std::move(value)});
  }
}

void Report::Nest(const std::string& key, const Report& other) {
  for (const Entry& entry : other.entries_) Set(key + "." + entry.key, entry.value);
}

template <typename T>
std::optional<T> Report::Find(std::string_view key) const {
  const auto entry = std::ranges::find(entries_, key, &Entry::key);
  if (entry == entries_.end() || !std::holds_alternative<T>(entry->value)) return std::nullopt;
  return std::get<T>(entry->value);
}

std::optional<uint64_t> Report::Count(std::string_view key) const { return Find<uint64_t>(key); }

std::optional<double> Report::Number(std::string_view key) const {
  if (const std::optional<uint64_t> count = Count(key)) return static_cast<double>(*count);
  return Find<double>(key);
}

std::optional<std::string> Report::Text(std::string_view key) const {
  return Find<std::string>(key);
}

std::string Report::ToJson() const { return OnOneLine(ToObject(*this)); }

std::string Report::ToJsonWith(const std::string& key, const std::vector<Report>& list) const {
  Json object = ToObject(*this);
  Json& array = object[key] = Json::array();
  for (const Report& element : list) array.push_back(ToObject(element));
  return OnOneLine(object);
}

std::string Report::ToText() const {
  size_t width = 0;
  for (const Entry& entry : entries_) width = std::max(width, entry.key.size());
  std::string text;
  for (const Entry& entry : entries_) {
    absl::StrAppendFormat(&text, "%-*s  %s\n", static_cast<int>(width), entry.key,
                          std::visit([](const auto& value) { return Show(value); }, entry.value));
  }
  return text;
}

void Report::Print(bool json) const { std::fputs((json ? ToJson() : ToText()).c_str(), stdout); }

std::string FormatNumber(double value) {
  const int magnitude = value == 0 ? 0 : static_cast<int>(std::floor(std::log10(std::abs(value))));
  return absl::StrFormat("%.*f", std::clamp(3 - magnitude, 0, 9), value);
}

}  // namespace flit::apps
