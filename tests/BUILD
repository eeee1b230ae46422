load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "effort",
    hdrs = ["effort.h"],
)

sh_test(
    name = "layers_check_test",
    size = "small",
    srcs = ["layers_test"],
    data = ["//tools:layers"],
)
