load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_test")

package(default_visibility = ["//tests:__subpackages__"])

flit_library(
    name = "dice",
    testonly = True,
    hdrs = ["dice.h"],
    deps = ["//base"],
)

flit_library(
    name = "kernel_dice",
    testonly = True,
    srcs = ["kernel_dice.cc"],
    hdrs = ["kernel_dice.h"],
)

flit_library(
    name = "scenario",
    testonly = True,
    srcs = [
        "bulk_play.cc",
        "ledger.cc",
        "node.cc",
        "scenario.cc",
    ],
    hdrs = [
        "bulk_play.h",
        "ledger.h",
        "node.h",
        "nonce_watch.h",
        "scenario.h",
    ],
    deps = [
        ":dice",
        "//rpc",
        "//rpc:protocol",
        "//tests/rpc:pattern",
        "//tests/rpc:scattered",
        "//tests/rpc/security:test_keys",
        "//transport/sim",
    ],
)

flit_binary(
    name = "soak",
    testonly = True,
    srcs = ["soak.cc"],
    deps = [":scenario"],
)

flit_test(
    name = "scenario_test",
    size = "medium",
    srcs = ["scenario_test.cc"],
    deps = [
        ":scenario",
        "//tests:effort",
    ],
)

flit_test(
    name = "stories_test",
    size = "medium",
    srcs = [
        "address_test.cc",
        "congestion_test.cc",
        "limits_test.cc",
        "network_test.cc",
        "recovery_test.cc",
        "reply_grant_test.cc",
        "slips_test.cc",
    ],
    deps = [
        ":sim_pair",
        "//tests/rpc:conformance",
        "//tests/rpc/security:test_keys",
    ],
)

flit_test(
    name = "transfers_test",
    size = "medium",
    srcs = [
        "bulk_test.cc",
        "rails_test.cc",
        "rdma_test.cc",
    ],
    deps = [
        ":sim_pair",
        "//tests/rpc:scattered",
        "//tests/rpc/security:test_keys",
    ],
)

flit_library(
    name = "sim_pair",
    testonly = True,
    hdrs = [
        "machines.h",
        "sim_pair.h",
    ],
    deps = [
        "//rpc:protocol",
        "//tests/rpc:support",
        "//transport/sim",
    ],
)

flit_test(
    name = "coroutine_test",
    srcs = ["coroutine_test.cc"],
    deps = [":sim_pair"],
)

flit_library(
    name = "open_on",
    testonly = True,
    hdrs = ["open_on.h"],
    deps = [
        "//rpc",
        "//transport/sim",
    ],
)
