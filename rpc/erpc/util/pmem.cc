#include "util/pmem.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "absl/strings/str_cat.h"
#include "flit/base/descriptor.h"
#include "flit/rpc/erpc/complaints.h"

namespace erpc {

uint8_t* map_devdax_file(const std::string& path, size_t size) {
  const auto fail = [&](const char* action) {
    internal::Throw(std::string(flit::internal::SystemError(errno, action + path).message()));
  };
  const flit::internal::UniqueFd file(open(path.c_str(), O_RDWR | O_CLOEXEC));
  struct stat facts = {};
  if (!file.valid() || fstat(file.get(), &facts) != 0) fail("cannot open ");
  const bool is_file = S_ISREG(facts.st_mode);
  if (is_file && static_cast<size_t>(facts.st_size) < size)
    internal::Throw(absl::StrCat(path, " has ", facts.st_size, " bytes, and not ", size));
  // A device maps only whole hugepages.
  const size_t length = is_file ? size : (size + kHugepageSize - 1) / kHugepageSize * kHugepageSize;
  void* const memory = mmap(nullptr, length, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0);
  if (memory == MAP_FAILED) fail("cannot map ");
  return static_cast<uint8_t*>(memory);
}

}  // namespace erpc
