load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")

package(default_visibility = [
    "//apps/bench:__subpackages__",
    "//tests/apps:__pkg__",
])

flit_binary(
    name = "flit-bench",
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
        "census.cc",
        "client.cc",
        "client_commands.cc",
        "client_options.cc",
        "doctor_command.cc",
        "factors_command.cc",
        "factors_server_command.cc",
        "floor_client.cc",
        "floor_service.cc",
        "incast_command.cc",
        "keygen_command.cc",
        "measurement.cc",
        "mesh_command.cc",
        "pauses.cc",
        "server_command.cc",
        "sessions_command.cc",
        "sessions_server_command.cc",
        "sweep_command.cc",
        "sweep_output.cc",
        "tour_command.cc",
        "transfer_flags.cc",
    ],
    hdrs = [
        "census.h",
        "client.h",
        "client_options.h",
        "commands.h",
        "endpoint_options.h",
        "factor.h",
        "floor_client.h",
        "floor_service.h",
        "measurement.h",
        "pauses.h",
        "sweep_output.h",
        "transfer_flags.h",
        "verbs_floor.h",
    ],
    deps = [
        ":calls",
        ":figures",
        ":incast",
        ":workload",
        "//apps/bench/doctor",
        "//apps/bench/floor",
        "//apps/bench/floor:dpdk_link",
        "//apps/bench/floor:verbs_link",
        "//apps/bench/mesh",
        "//apps/common:basics",
        "//apps/common:command_line",
        "//apps/common:crc32c",
        "//apps/common:input",
        "//apps/common:metrics_server",
        "//apps/common:transport_flags",
        "//rpc",
        "@flit_system//:absl",
    ],
)

# Both ends of the benchmark's calls.
flit_library(
    name = "calls",
    srcs = [
        "call_loop.cc",
        "service.cc",
    ],
    hdrs = [
        "call_loop.h",
        "methods.h",
        "plain_bytes.h",
        "service.h",
    ],
    deps = [
        ":workload",
        "//apps/common:basics",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "incast",
    srcs = ["incast.cc"],
    hdrs = ["incast.h"],
    deps = [
        "//apps/common:basics",
        "//rpc",
        "//transport/sim",
    ],
)

flit_library(
    name = "figures",
    srcs = ["figures.cc"],
    hdrs = ["figures.h"],
    deps = [
        ":workload",
        "//apps/common:basics",
    ],
)

# What Flit's calls and the floor have in common.
flit_library(
    name = "workload",
    srcs = ["payload.cc"],
    hdrs = [
        "arrivals.h",
        "payload.h",
        "tally.h",
        "verbs_end.h",
        "workload.h",
    ],
    deps = ["//base"],
)
