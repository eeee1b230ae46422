load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "verbs",
    srcs = glob(["*.cc", "adapter/*.cc", "datagrams/*.cc", "exchange/*.cc"]),
    hdrs = glob(["*.h", "adapter/*.h", "datagrams/*.h", "exchange/*.h"]),
    visibility = ["//visibility:public"],
    deps = [
        ":connection",
        "//transport/udp",
    ],
)

# Kept apart because it alone has code that only --config=native compiles.
flit_library(
    name = "connection",
    srcs = glob(["connection/*.cc"]),
    hdrs = glob(["connection/*.h"]) + ["one_sided.h"],
    visibility = ["//apps/pm/rdma:__pkg__"],
    deps = [":device"],
)

flit_library(
    name = "device",
    srcs = glob(["device/*.cc"]),
    hdrs = glob(["device/*.h"]) + ["verbs.h"],
    visibility = ["//apps:__subpackages__"],
    deps = [
        "//transport",
        "@flit_system//:ibverbs",
    ],
)
