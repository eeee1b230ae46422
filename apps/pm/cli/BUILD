load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_binary(
    name = "flit-pm",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//apps/common:command_line",
    ],
)

flit_library(
    name = "commands",
    srcs = glob(
        ["*.cc"],
        exclude = ["main.cc"],
    ),
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:comparison",
        "//apps/common:input",
        "//apps/common:narration",
        "//apps/common:plain_call",
        "//apps/common:services",
        "//apps/common:storing_server",
        "//apps/common:transport_flags",
        "//apps/pm:client",
        "//apps/pm:service",
        "//apps/pm/rdma",
        "//rpc",
        "//rpc/security",
        "@flit_system//:absl",
    ],
)
