# The services of a server, from its reflection or from files, for flit-cli and flit-gateway.

load("//tools/bazel:defs.bzl", "flit_library")
load("//tools/bazel:proto.bzl", "flit_proto_library")

package(default_visibility = ["//:__subpackages__"])

flit_proto_library(
    name = "inspection",
    srcs = ["inspection.proto"],
)

flit_library(
    name = "schema",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    deps = [
        ":inspection",
        "//apps/cli:command_line",
    ],
)
