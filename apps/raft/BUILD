load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [
    "//apps/raft:__subpackages__",
    "//tests:__subpackages__",
])

# No I/O, no clock and no other part of Flit.
flit_library(
    name = "core",
    srcs = glob(["core/*.cc"]),
    hdrs = glob(["core/*.h"]),
)

flit_library(
    name = "kv",
    srcs = glob(["kv/*.cc"]),
    hdrs = glob(["kv/*.h"]),
    deps = [
        ":core",
        "//apps/common:crc32c",
        "//apps/common:services",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "wire",
    srcs = ["wire.cc"],
    hdrs = ["wire.h"],
    deps = [
        ":core",
        "//apps/common:services",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "storage",
    srcs = glob(["storage/*.cc"]),
    hdrs = glob(["storage/*.h"]),
    deps = [
        ":core",
        "//apps/common:crc32c",
        "//apps/common:errors",
        "//apps/common:file_io",
        "//apps/common:services",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "server",
    srcs = glob(["server/*.cc"]),
    hdrs = glob(["server/*.h"]),
    deps = [
        ":core",
        ":kv",
        ":storage",
        ":wire",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "client",
    srcs = glob(["client/*.cc"]),
    hdrs = glob(["client/*.h"]),
    deps = [
        ":kv",
        ":wire",
        "//rpc",
        "@flit_system//:absl",
    ],
)
