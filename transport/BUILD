load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [":internal"])

# Who may use the interface between calls and datagrams. Programs go through //rpc.
package_group(
    name = "internal",
    packages = [
        "//rpc/...",
        "//tests/...",
        "//transport/...",
    ],
)

flit_library(
    name = "time",
    hdrs = ["time.h"],
    visibility = ["//visibility:public"],
)

flit_library(
    name = "transport",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"], exclude = ["time.h"]),
    deps = ["//base"],
)
