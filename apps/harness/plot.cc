#include "flit/apps/harness/plot.h"

#include <sys/mman.h>
#include <unistd.h>

#include <fstream>

#include "absl/strings/str_cat.h"
#include "flit/apps/harness/child_process.h"
#include "flit/apps/support/errors.h"
#include "flit/base/descriptor.h"

namespace flit::apps {
namespace {

absl::Status WriteFile(const std::string& path, std::string_view contents) {
  std::ofstream file(path, std::ios::binary);
  file << contents;
  file.close();
  return file ? absl::OkStatus() : SystemError("cannot write " + path);
}

}  // namespace

absl::Status WriteSvgPlot(std::string_view script, const std::string& path) {
  const internal::UniqueFd memory(memfd_create("plot", MFD_CLOEXEC));
  if (memory.get() < 0) return SystemError("memfd_create");
  const std::string script_path = absl::StrCat("/proc/", getpid(), "/fd/", memory.get());
  absl::Status status = WriteFile(
      script_path, "set terminal svg size 900,600 background 'white'\n" + std::string(script));
  if (!status.ok()) return status;

  // The picture comes back on stdout, so that gnuplot, which runs commands that it finds in file
  // names, never sees `path`.
  const auto gnuplot = ChildProcess::Start({"/usr/bin/env", "gnuplot", "-d", script_path});
  status = gnuplot.ok() ? (*gnuplot)->Wait(std::chrono::minutes(1)) : gnuplot.status();
  if (!status.ok()) return WithContext("cannot plot with gnuplot (Debian: gnuplot-nox)", status);
  return WriteFile(path, (*gnuplot)->output());
}

}  // namespace flit::apps
