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
        "scan_service.cc",
        "service.cc",
    ],
    hdrs = [
        "memory_limit.h",
        "scan_service.h",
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
        "scanner.cc",
        "wire.cc",
    ],
    hdrs = [
        "client.h",
        "scanner.h",
        "wire.h",
    ],
    deps = ["//apps/support"],
)
