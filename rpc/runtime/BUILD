load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = ["//rpc:internal"])

# These call the public types' code and are called by it, so both go into one archive: //rpc.
filegroup(
    name = "sources",
    srcs = glob(["*.cc"]),
)

flit_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    deps = ["//rpc/protocol"],
)
