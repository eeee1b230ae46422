load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "effort",
    testonly = True,
    hdrs = ["effort.h"],
    visibility = [":__subpackages__"],
)
