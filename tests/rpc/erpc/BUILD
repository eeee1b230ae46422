load("//tools/bazel:defs.bzl", "flit_test")

flit_test(
    name = "erpc_test",
    size = "medium",
    srcs = [
        "calls_test.cc",
        "nesting_test.cc",
        "rig.h",
        "sessions_test.cc",
        "util_test.cc",
    ],
    tags = ["threaded"],
    deps = ["//rpc/erpc"],
)

flit_test(
    name = "devices_test",
    srcs = [
        "devices_test.cc",
        "rig.h",
    ],
    deps = [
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
