// The descriptors of a schema, and the conversion of their messages to and from JSON.
#pragma once

#include <google/protobuf/dynamic_message.h>

#include <optional>
#include <string>
#include <string_view>

#include "absl/status/statusor.h"
#include "flit/apps/schema/protobuf_versions.h"
#include "flit/apps/schema/schema.h"

namespace flit::apps::shell {

class Types {
 public:
  // `schema` must outlive this.
  explicit Types(const Schema& schema);

  const pb::DescriptorPool& pool() const { return pool_; }
  // Why the pool has not found a name: it is not there, or its file is invalid.
  absl::Status ExplainAbsence(const std::string& kind, const std::string& name) const;

  // These two are thread-safe. `bytes` and the result of Encode are a serialised message.
  // Without JSON, that message is empty.
  absl::StatusOr<std::string> Encode(const pb::Descriptor& type,
                                     const std::optional<std::string>& json);
  absl::StatusOr<std::string> Decode(const pb::Descriptor& type, std::string_view bytes,
                                     const pb::util::JsonPrintOptions& options);

 private:
  FirstProtobufError error_;
  pb::DescriptorPoolDatabase well_known_;  // For what an Any may hold without an import.
  pb::MergedDescriptorDatabase files_;
  pb::DescriptorPool pool_;
  pb::DynamicMessageFactory factory_;
};

}  // namespace flit::apps::shell
