// The flags that give a schema in files, in place of a server's reflection.
#pragma once

#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "flit/apps/cli/command_line.h"
#include "flit/apps/schema/schema.h"

namespace flit::apps {

struct SchemaFlags {
  void AddTo(Command& command);

  bool given() const { return !protos.empty() || !protosets.empty(); }
  // Its errors are usage errors.
  absl::StatusOr<Schema> Load() const;

  std::vector<std::string> protos;
  std::vector<std::string> import_paths;
  std::vector<std::string> protosets;
};

}  // namespace flit::apps
