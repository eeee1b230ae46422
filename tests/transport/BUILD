load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "memif_pair",
    testonly = True,
    srcs = ["memif_pair.cc"],
    hdrs = ["memif_pair.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//transport/dpdk",
        "@flit_system//:absl",
    ],
)
