load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_library(
    name = "sides",
    srcs = glob(["*_side.cc"]),
    hdrs = glob(["*_side.h"]),
    deps = [
        "//rpc",
        "//rpc/erpc",
    ],
)

flit_binary(
    name = "flit-erpc-echo",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":sides",
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:transport_flags",
        "//rpc/erpc:security",
        "@flit_system//:absl",
    ],
)
