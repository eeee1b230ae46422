load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "doctor",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//apps/bench:__pkg__",
        "//tests/apps:__pkg__",
    ],
    deps = [
        "//apps/common:basics",
        "//rpc",
        "//base",
        "//transport/verbs:device",
        "@flit_system//:absl",
        "@flit_system//:json",
    ],
)
