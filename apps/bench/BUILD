load("//tools/bazel:defs.bzl", "flit_binary", "flit_library")
load("//tools/bazel:proto.bzl", "flit_proto_library")

package(default_visibility = ["//tests:__subpackages__"])

# The loops that are timed, which are compiled apart from the commands.
CALLS = [
    "calls/call_loop.cc",
    "calls/service.cc",
]

API_LOOPS = ["api/callers.cc"] + glob(["erpc/*_side.cc"])

# What tests call without the program.
PARTS = glob(
    [
        "doctor/*.cc",
        "incast/*.cc",
        "mesh/*.cc",
    ],
    exclude = ["*/*_command.cc"],
)

flit_binary(
    name = "flit-bench",
    srcs = ["main.cc"] + glob(
        ["*/*.cc"],
        exclude = CALLS + API_LOOPS + PARTS,
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":api_loops",
        ":parts",
        "//apps/bench/floor:dpdk_link",
        "//apps/bench/floor:verbs_link",
        "//apps/startup",
        "//rpc/erpc:security",
    ],
)

flit_library(
    name = "calls",
    srcs = CALLS,
    hdrs = ["commands.h"] + glob(["*/*.h"]),
    deps = [
        "//apps/bench/workload",
        "//transport/dpdk:net",
    ],
)

flit_library(
    name = "api_loops",
    srcs = API_LOOPS,
    deps = [
        ":calls",
        ":echo",
        "//rpc/erpc",
    ],
)

flit_library(
    name = "parts",
    srcs = PARTS,
    deps = [
        ":calls",
        "//transport/sim",
        "//transport/verbs:device",
    ],
)

flit_proto_library(
    name = "echo",
    srcs = ["api/echo.proto"],
)
