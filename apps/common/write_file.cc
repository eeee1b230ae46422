#include "flit/apps/common/write_file.h"

#include <fstream>

#include "flit/apps/common/errors.h"

namespace flit::apps {

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? absl::OkStatus() : SystemError("cannot write " + path);
}

}  // namespace flit::apps
