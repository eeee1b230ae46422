load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_vm_program")
load("//tools/bazel:vm.bzl", "flit_vm_test")

# These cover the native path only with --config=native, or where the system has rdma-core 45.

_GUEST = [
    "--nvdimm=@TMP@/nvdimm",
    "--env=FLIT_TEST_RDMA_PATHS_ONLY",
]

flit_library(
    name = "lab",
    srcs = ["lab.cc"],
    hdrs = ["lab.h"],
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
    srcs = ["lab_server.cc"],
    deps = [":lab"],
)

flit_vm_program(
    name = "suite",
    srcs = glob(["fixture.*", "*_test.cc"]),
    deps = [":lab"],
)

flit_vm_test(
    name = "one_guest_test",
    program = ":suite",
    vm_options = _GUEST,
)

flit_vm_test(
    name = "two_guests_test",
    # The tests of a bare connection need the NVDIMM in their guest, and no loss.
    args = ["--gtest_filter=-RcConnectionTest.*"],
    data = [":lab_server"],
    program = ":suite",
    vm_options = _GUEST + [
        "--peer",
        "$(rootpath :lab_server)",
        "--loss=3",
        "--env=FLIT_LAB_HOST=10.9.0.2",
    ],
)
