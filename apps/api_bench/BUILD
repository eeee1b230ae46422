load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")
load("//tools/bazel:proto.bzl", "flit_proto_library")

flit_proto_library(
    name = "echo",
    srcs = ["echo.proto"],
)

flit_binary(
    name = "flit-api-bench",
    srcs = ["main.cc"],
    visibility = ["//visibility:public"],
    deps = [
        ":commands",
        "//apps/common:command_line",
    ],
)

flit_library(
    name = "commands",
    srcs = [
        "callers.cc",
        "rate_command.cc",
        "server_command.cc",
    ],
    hdrs = [
        "callers.h",
        "commands.h",
    ],
    deps = [
        ":echo",
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:transport_flags",
        "//rpc",
        "@flit_system//:absl",
    ],
)
