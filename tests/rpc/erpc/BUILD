load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

flit_library(
    name = "rig",
    testonly = True,
    hdrs = ["rig.h"],
    deps = [
        "//rpc/erpc",
        "@flit_system//:gtest",
    ],
)

[flit_test(
    name = name,
    size = "medium",
    srcs = [name + ".cc"],
    tags = ["threaded"],
    deps = [":rig"],
) for name in [
    "calls_test",
    "sessions_test",
    "util_test",
]]

flit_test(
    name = "devices_test",
    srcs = ["devices_test.cc"],
    deps = [
        ":rig",
        "//rpc/erpc:dpdk",
        "//rpc/erpc:verbs",
    ],
)

# Not a flit_test, since GoogleTest needs C++14.
cc_test(
    name = "old_program_test",
    size = "small",
    srcs = ["old_program_test.cc"],
    copts = [
        "-std=c++11",
        "-pedantic",
        "-Wall",
        "-Wextra",
        "-Wold-style-cast",
        "-Wsign-conversion",
        "-Werror",
    ],
    linkstatic = True,
    deps = ["//rpc/erpc"],
)
