load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [
    "//apps/masstree:__subpackages__",
    "//tests:__subpackages__",
])

# Knows nothing of calls.
flit_library(
    name = "tree",
    srcs = glob(["tree/*.cc"]),
    hdrs = glob(["tree/*.h"]),
    deps = ["@flit_system//:absl"],
)

flit_library(
    name = "wire",
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    deps = [
        "//apps/support",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "service",
    srcs = [
        "memory_limit.cc",
        "service.cc",
    ],
    hdrs = [
        "memory_limit.h",
        "service.h",
    ],
    deps = [
        ":tree",
        ":wire",
        "//apps/support",
        "//rpc",
    ],
)

flit_library(
    name = "client",
    srcs = ["client.cc"],
    hdrs = ["client.h"],
    deps = [
        ":wire",
        "//apps/support",
        "//rpc",
        "@flit_system//:absl",
    ],
)
