load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

# --config=tsan links this into every program, so it cannot be testonly.
flit_library(
    name = "status_count",
    testonly = False,
    srcs = ["status_count.cc"],
    visibility = ["//visibility:public"],
    deps = ["@flit_system//:absl"],
    alwayslink = True,
)

flit_test(
    name = "status_count_test",
    srcs = ["status_count_test.cc"],
    tags = ["threaded"],
    deps = ["@flit_system//:absl"],
)
