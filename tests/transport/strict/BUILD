# The DPDK transport on a driver of this project's own, which behaves as real ones do.

load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_vm_program")

flit_vm_program(
    name = "program",
    srcs = glob([
        "*.cc",
        "*.h",
    ]),
    copts = COPTS["dpdk"],
    deps = ["//tests/transport:driver_suites"],
)

[sh_test(
    name = model + "_test",
    size = "medium",
    srcs = [":program"],
    # The whole conformance suite runs once with lent payloads, and once with copies.
    args = [] if model in ("ice", "mlx5") else ["--gtest_filter=-Dpdk/Conformance.*"],
    env = {"FLIT_TEST_DRIVER": model},
) for model in [
    "bnxt",
    "ena",
    "gve",
    "ice",
    "ixgbe",
    "mlx5",
    "unknown",
]]
