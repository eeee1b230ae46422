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
    deps = ["//base"],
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
        ":client",
        ":tree",
    ],
)

flit_library(
    name = "client",
    srcs = [
        "client.cc",
        "wire.cc",
    ],
    hdrs = [
        "client.h",
        "wire.h",
    ],
    deps = ["//apps/support"],
)
