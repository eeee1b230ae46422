#include "flit/base/exception_barrier.h"

#include <exception>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"

namespace flit::internal {

std::string DescribeException(const char* who) {
  // pthread_exit and pthread_cancel unwind with something that is no C++ exception. It must go on.
  if (std::current_exception() == nullptr) throw;
  try {
    throw;
  } catch (const std::exception& exception) {
    // The text may quote a peer's bytes.
    return absl::StrCat(who, " threw an exception: ", absl::Utf8SafeCHexEscape(exception.what()));
  } catch (...) {
    return absl::StrCat(who, " threw an exception");
  }
}

void ExceptionBarrier::OnException(const char* who) { Report(DescribeException(who)); }

}  // namespace flit::internal
