load("//tools/bazel:defs.bzl", "flit_library")

package(default_visibility = [
    "//apps:__subpackages__",
    "//tests:__subpackages__",
])

# Also for the client that measures Redis.
flit_library(
    name = "dataset",
    hdrs = ["dataset.h"],
)

flit_library(
    name = "bench",
    srcs = [
        "fill.cc",
        "local.cc",
        "mix.cc",
        "traffic.cc",
    ],
    hdrs = [
        "fill.h",
        "local.h",
        "mix.h",
        "traffic.h",
        "versions.h",
    ],
    deps = [
        ":dataset",
        "//apps/common:basics",
        "//apps/common:comparison",
        "//apps/common:services",
        "//apps/masstree:client",
        "//apps/masstree:tree",
        "//rpc",
        "@flit_system//:absl",
    ],
)
