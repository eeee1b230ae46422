load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_vm_program")
load("//tools/bazel:vm.bzl", "flit_vm_test")

# These cover the native path only with --config=native, or where the system has rdma-core 45.

_GUEST = [
    "--nvdimm",
    "@TMP@/nvdimm",
]

flit_library(
    name = "lab",
    testonly = True,
    srcs = [
        "dax_memory.cc",
        "lab.cc",
    ],
    hdrs = [
        "dax_memory.h",
        "lab.h",
    ],
    deps = [
        "//apps/pm:service",
        "//apps/pm/rdma",
        "//apps/support",
        "//tests/rpc:support",
        "//tests/rpc/security:test_keys",
    ],
)

flit_binary(
    name = "lab_server",
    testonly = True,
    srcs = ["lab_server.cc"],
    deps = [":lab"],
)

flit_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.cc"],
    hdrs = ["fixture.h"],
    deps = [
        ":lab",
        "//apps/pm:client",
        "//transport/verbs:channel",
    ],
)

flit_vm_program(
    name = "suite",
    srcs = [
        "channel_test.cc",
        "negotiation_test.cc",
        "paths_test.cc",
    ],
    deps = [":fixture"],
)

flit_vm_test(
    name = "one_guest_test",
    program = ":suite",
    vm_options = _GUEST,
)

flit_vm_test(
    name = "two_guests_test",
    # The channel's own tests need the NVDIMM in their guest, and no loss.
    args = ["--gtest_filter=-ChannelTest.*"],
    data = [":lab_server"],
    program = ":suite",
    vm_options = _GUEST + [
        "--peer",
        "$(rootpath :lab_server)",
        "--loss",
        "3",
        "--env",
        "FLIT_LAB_HOST=10.9.0.2",
    ],
)
