# The clients with which tools/compare drives other systems. They are tagged "manual", so that what
# //... builds does not depend on which of those are installed.

load("//tools/bazel:defs.bzl", "flit_binary")

flit_binary(
    name = "etcd-load",
    srcs = ["etcd_load.cc"],
    tags = ["manual"],
    deps = [
        "//apps/common:basics",
        "//apps/common:command_line",
        "@flit_system//:absl",
        "@flit_system//:grpc",
    ],
)
