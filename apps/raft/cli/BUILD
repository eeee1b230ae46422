load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

flit_binary(
    name = "flit-raft",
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
        "bench_command.cc",
        "demo_command.cc",
        "key_commands.cc",
        "load.cc",
        "polled_followers.cc",
        "serve_command.cc",
        "status_command.cc",
    ],
    hdrs = [
        "commands.h",
        "load.h",
        "own_cluster.h",
        "polled_followers.h",
    ],
    deps = [
        ":local_cluster",
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:comparison",
        "//apps/common:input",
        "//apps/common:memory_allowance",
        "//apps/common:narration",
        "//apps/common:plain_call",
        "//apps/common:services",
        "//apps/common:storing_server",
        "//apps/common:transport_flags",
        "//apps/raft:client",
        "//apps/raft:server",
        "//rpc",
        "@flit_system//:absl",
    ],
)

# Starts real nodes, loads them and looks at them.
flit_library(
    name = "local_cluster",
    srcs = [
        "ledger.cc",
        "local_cluster.cc",
        "reserved_ports.cc",
        "survey.cc",
    ],
    hdrs = [
        "ledger.h",
        "local_cluster.h",
        "reserved_ports.h",
        "survey.h",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//apps/common:basics",
        "//apps/raft:client",
        "//rpc",
        "@flit_system//:absl",
    ],
)
