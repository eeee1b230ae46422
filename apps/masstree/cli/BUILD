load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_binary(
    name = "flit-masstree",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//apps/common:command_line",
    ],
)

flit_library(
    name = "commands",
    srcs = ["serve_command.cc"],
    hdrs = ["commands.h"],
    deps = [
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:storing_server",
        "//apps/masstree:service",
        "//apps/masstree:tree",
        "//rpc",
        "@flit_system//:absl",
    ],
)
