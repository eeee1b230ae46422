load("//tools/bazel:defs.bzl", "flit_library")

package_group(
    name = "internal",
    packages = [
        "//apps/pm/...",
        "//tests/...",
    ],
)

package(default_visibility = [":internal"])

flit_library(
    name = "protocol",
    srcs = ["types.cc"] + glob(["protocol/*.cc"]),
    hdrs = ["types.h"] + glob(["protocol/*.h"]),
    deps = ["//apps/disk"],
)

flit_library(
    name = "client",
    srcs = glob(["client/*.cc"]),
    hdrs = [
        "log.h",
        "region.h",
    ] + glob(["client/*.h"]),
    visibility = ["//visibility:public"],
    deps = [":protocol"],
)

flit_library(
    name = "service",
    srcs = glob(["server/*.cc"]),
    hdrs = ["service.h"] + glob(["server/*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        ":protocol",
        "@flit_system//:pmem2",
        "@flit_system//:xxhash",
    ],
)
