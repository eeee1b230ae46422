load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "test_keys",
    hdrs = ["test_keys.h"],
    deps = ["//rpc/security"],
)

flit_library(
    name = "keyed_rig",
    hdrs = ["keyed_rig.h"],
    deps = [
        ":test_keys",
        "//tests/rpc:conformance_outside",
    ],
)

flit_test(
    name = "security_test",
    size = "medium",
    srcs = glob(["*_test.cc"], exclude = ["rotation_test.cc"]) + ["keyed_pair.h"],
    deps = [
        ":test_keys",
        "//tests:hex",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "rotation_test",
    srcs = ["rotation_test.cc"],
    tags = ["threaded"],
    deps = [
        ":test_keys",
        "//tests/rpc:support",
    ],
)
