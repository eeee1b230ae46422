load("//tools/bazel:defs.bzl", "flit_test")

# It shares a guest with //tests/transport/verbs:default_mtu_test.
exports_files(["guest_test.cc"])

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
