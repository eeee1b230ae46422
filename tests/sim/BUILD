load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_test")

flit_library(
    name = "support",
    hdrs = [
        "dice.h",
        "machines.h",
        "open_on.h",
        "sim_pair.h",
    ],
    deps = [
        "//rpc:protocol",
        "//tests/rpc:support",
        "//transport/sim",
    ],
)

flit_library(
    name = "kernel_dice",
    srcs = ["kernel_dice.cc"],
    hdrs = ["kernel_dice.h"],
)

flit_library(
    name = "scenario",
    srcs = [
        "bulk_play.cc",
        "ledger.cc",
        "node.cc",
        "scenario.cc",
        "stream_play.cc",
    ],
    hdrs = [
        "bulk_play.h",
        "ledger.h",
        "node.h",
        "nonce_watch.h",
        "scenario.h",
        "stream_play.h",
    ],
    deps = [
        ":support",
        "//tests/rpc/security:test_keys",
    ],
)

flit_binary(
    name = "soak",
    srcs = ["soak.cc"],
    deps = [":scenario"],
)

flit_test(
    name = "scenario_test",
    size = "medium",
    srcs = glob(["*_test.cc"]),
    deps = [
        ":scenario",
        "//tests:effort",
        "//tests/rpc:conformance",
    ],
)
