# The clients with which tools/compare drives other systems. One that needs a peer's library is
# tagged "manual", so that what //... builds does not depend on what is installed.

load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_library(
    name = "grpc_calls",
    srcs = [
        "grpc_calls.cc",
        "grpc_streams.cc",
    ],
    hdrs = [
        "grpc_calls.h",
        "grpc_streams.h",
    ],
    tags = ["manual"],
    deps = [
        "//apps/harness",
        "@flit_system//:grpc",
    ],
)

[flit_binary(
    name = peer + "-load",
    srcs = [peer + "_load.cc"],
    tags = ["manual"],
    deps = [
        ":grpc_calls",
        "//apps/cli:command_line",
        "//apps/gateway:headers",
    ],
) for peer in ("etcd", "grpc")]

flit_binary(
    name = "redis-load",
    srcs = ["redis_load.cc"],
    deps = [
        "//apps/cli:command_line",
        "//apps/masstree/bench",
    ],
)
