# What docs/compatibility.md promises. A change that needs one of these edited is a break, and needs
# an upgrade step in CHANGELOG.md.

load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "hex_peer",
    testonly = True,
    hdrs = ["hex_peer.h"],
    deps = [
        "//tests:hex",
        "//tests/rpc:support",
        "//transport/sim",
    ],
)

flit_test(
    name = "wire_test",
    srcs = [
        "keys_test.cc",
        "layout_test.cc",
        "wire_test.cc",
    ],
    data = ["0.1/keys"],
    deps = [
        ":hex_peer",
        "//rpc:protocol",
        "//rpc/protobuf",
        "//rpc/security",
    ],
)

flit_test(
    name = "api_test",
    srcs = [
        "api_test.cc",
        "fields_test.cc",
    ],
    deps = [
        "//:version",
        "//apps/harness",
        "//apps/pm:client",
        "//apps/pm:service",
        "//apps/pm/rdma",
        "//rpc",
        "//rpc/security",
        "//transport/dpdk",
        "//transport/sim",
        "//transport/verbs",
    ],
)

flit_test(
    name = "files_test",
    srcs = ["files_test.cc"],
    data = glob(["0.1/**"]) + [
        "//apps/pm/cli:flit-pm",
        "//apps/raft/cli:flit-raft",
    ],
    deps = ["//tests/apps:program_checks"],
)
