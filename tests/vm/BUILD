load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_vm_test(
    name = "guest_test",
    srcs = ["guest_test.cc"],
    vm_options = [
        "--env",
        "GREETING=it's a test",
    ],
)
