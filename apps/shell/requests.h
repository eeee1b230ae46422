// The requests that a user has written as JSON, serialised one by one.
#pragma once

#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "flit/apps/shell/json_values.h"
#include "flit/apps/shell/types.h"
#include "flit/apps/support/errors.h"

namespace flit::apps::shell {

// Its errors are usage errors, or CANCELLED after Interrupt.
class Requests {
 public:
  Requests(Types& types, const pb::Descriptor& type, std::string text, internal::UniqueFd file)
      : types_(types), type_(type), values_(std::move(text), std::move(file)) {}

  absl::StatusOr<std::optional<std::string>> Next() {
    ++count_;
    const absl::StatusOr<std::optional<std::string>> json = values_.Next();
    if (!json.ok()) return Refuse(json.status());
    if (!*json) return std::nullopt;
    return Checked(types_.Encode(type_, *json));
  }

  // For a method that takes one. No input stands for an empty message.
  absl::StatusOr<std::optional<std::string>> Only() {
    const absl::StatusOr<std::optional<std::string>> first = Next();
    if (!first.ok()) return first;
    if (!*first) return Checked(types_.Encode(type_, std::nullopt));
    const absl::StatusOr<std::optional<std::string>> second = Next();
    if (!second.ok()) return second;
    return *second ? UsageError("the method takes one request, and there are more") : first;
  }

  void Interrupt() const { values_.Interrupt(); }

 private:
  absl::StatusOr<std::optional<std::string>> Checked(absl::StatusOr<std::string> bytes) const {
    if (!bytes.ok()) return Refuse(bytes.status());
    return *std::move(bytes);
  }

  absl::Status Refuse(const absl::Status& why) const {
    if (absl::IsCancelled(why)) return why;
    return UsageError(absl::StrCat("request ", count_, ": ", why.message()));
  }

  Types& types_;
  const pb::Descriptor& type_;
  JsonValues values_;
  uint64_t count_ = 0;
};

}  // namespace flit::apps::shell
