load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = ["//:__subpackages__"])

# The tests plant bugs in a copy of these.
filegroup(
    name = "core_sources",
    srcs = glob(["core/*.cc"]),
)

# No I/O and no clock.
flit_library(
    name = "core",
    srcs = glob(["core/*.cc"]),
    hdrs = glob(["core/*.h"]),
    deps = ["//apps/support"],
)

# What a client and a server both need.
flit_library(
    name = "protocol",
    srcs = ["wire.cc"] + glob(["kv/*.cc"]),
    hdrs = ["wire.h"] + glob(["kv/*.h"]),
    deps = [
        ":core",
        "//apps/disk",
    ],
)

flit_library(
    name = "server",
    srcs = glob([
        "server/*.cc",
        "storage/*.cc",
    ]),
    hdrs = glob([
        "server/*.h",
        "storage/*.h",
    ]),
    deps = [":protocol"],
)

flit_library(
    name = "client",
    srcs = glob(["client/*.cc"]),
    hdrs = glob(["client/*.h"]),
    deps = [":protocol"],
)
