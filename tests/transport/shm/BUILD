load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "rogue",
    hdrs = ["rogue.h"],
    deps = [
        "//rpc",
        "//transport/shm",
    ],
)

flit_test(
    name = "shm_test",
    size = "medium",
    srcs = [
        "choice_test.cc",
        "safety_test.cc",
    ],
    deps = [
        ":rogue",
        "//tests/rpc:support",
        "//tests/transport:peer",
    ],
)
