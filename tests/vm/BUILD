load("//tools/bazel:defs.bzl", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_vm_test(
    name = "guest_test",
    srcs = ["guest_test.cc"],
    vm_options = [
        "--env",
        "GREETING=it's a test",
    ],
)

flit_test(
    name = "rig_test",
    size = "large",
    srcs = ["rig_test.cc"],
    data = ["//tools:rig"],
    tags = [
        "cpu:2",
        "vm",
    ],
)
