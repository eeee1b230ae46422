load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "test_keys",
    testonly = True,
    hdrs = ["test_keys.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//rpc/security"],
)

flit_library(
    name = "keyed_rig",
    testonly = True,
    hdrs = ["keyed_rig.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":test_keys",
        "//tests/rpc:conformance_outside",
    ],
)

flit_library(
    name = "keyed_pair",
    testonly = True,
    hdrs = ["keyed_pair.h"],
    deps = [
        ":test_keys",
        "//tests/sim:sim_pair",
    ],
)

flit_test(
    name = "security_test",
    size = "medium",
    srcs = [
        "cipher_test.cc",
        "fips_test.cc",
        "forgery_test.cc",
        "key_change_test.cc",
        "key_file_test.cc",
        "sessions_test.cc",
    ],
    deps = [
        ":keyed_pair",
        "//rpc/security:parts",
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
