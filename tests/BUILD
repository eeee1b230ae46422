load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "effort",
    testonly = True,
    hdrs = ["effort.h"],
    visibility = [":__subpackages__"],
)

sh_test(
    name = "layers_check_test",
    size = "small",
    srcs = ["layers_test"],
    data = ["//tools:layers"],
)
