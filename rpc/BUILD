load("//tools/bazel:defs.bzl", "flit_library")

package_group(
    name = "internal",
    packages = [
        "//rpc/...",
        "//tests/...",
    ],
)

flit_library(
    name = "rpc",
    srcs = glob(["*.cc"]) + ["//rpc/runtime:sources"],
    visibility = ["//visibility:public"],
    deps = [
        ":headers",
        "//rpc/protocol",
        "//rpc/runtime:headers",
        "//transport",
        "//transport:lossy",
        "//transport/udp",
    ],
)

flit_library(
    name = "headers",
    hdrs = glob(["*.h"]),
    visibility = [":internal"],
    deps = [
        "//transport:time",
        "@flit_system//:absl",
    ],
)
