load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "options",
    hdrs = ["verbs.h"],
    deps = ["@flit_system//:absl"],
)

flit_library(
    name = "survey",
    srcs = [
        "choose.cc",
        "gid.cc",
        "query.cc",
        "survey.cc",
    ],
    hdrs = [
        "gid.h",
        "owned.h",
        "query.h",
        "survey.h",
    ],
    visibility = [
        "//apps:__subpackages__",
        "//transport:internal",
    ],
    deps = [
        ":options",
        "//transport",
        "@flit_system//:absl",
        "@flit_system//:ibverbs",
    ],
)
