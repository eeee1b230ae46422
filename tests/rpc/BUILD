load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_test", "flit_test_library")
load("//tools/bazel:vm.bzl", "flit_vm_test")

package(default_visibility = ["//tests:__subpackages__"])

flit_library(
    name = "pattern",
    testonly = True,
    srcs = ["pattern.cc"],
    hdrs = ["pattern.h"],
)

flit_library(
    name = "scattered",
    testonly = True,
    srcs = ["scattered.cc"],
    hdrs = ["scattered.h"],
    deps = [
        ":pattern",
        "//rpc",
    ],
)

flit_library(
    name = "support",
    testonly = True,
    hdrs = ["support.h"],
    deps = [
        ":pattern",
        "//rpc",
        "@flit_system//:gtest",
    ],
)

flit_library(
    name = "test_service",
    testonly = True,
    srcs = ["test_service.cc"],
    hdrs = ["test_service.h"],
    deps = [":support"],
)

flit_test_library(
    name = "conformance_outside",
    srcs = [
        "conformance.cc",
        "conformance_outside.cc",
    ],
    hdrs = ["conformance.h"],
    deps = [":test_service"],
    alwayslink = True,
)

# The whole suite.
flit_test_library(
    name = "conformance",
    srcs = [
        "conformance_bulk.cc",
        "conformance_inside.cc",
    ],
    deps = [
        ":conformance_outside",
        ":scattered",
    ],
    alwayslink = True,
)

flit_test(
    name = "conformance_test",
    size = "medium",
    srcs = ["conformance_test.cc"],
    deps = [
        ":conformance",
        "//tests/rpc/security:keyed_rig",
        "//tests/transport:memif_pair",
    ],
)

flit_test(
    name = "threads_test",
    size = "medium",
    srcs = [
        "setup_test.cc",
        "threads_test.cc",
    ],
    tags = ["threaded"],
    deps = [":support"],
)

flit_test(
    name = "process_test",
    srcs = ["process_test.cc"],
    deps = [":support"],
)

flit_vm_test(
    name = "hugepage_limit_test",
    srcs = ["hugepage_limit_test.cc"],
    deps = [":support"],
)

flit_test(
    name = "allocation_test",
    srcs = ["allocation_test.cc"],
    deps = [
        ":support",
        "//tests/rpc/security:test_keys",
        "//tests/transport:memif_pair",
    ],
)

flit_binary(
    name = "two_guests_server",
    testonly = True,
    srcs = ["two_guests_server.cc"],
    deps = [
        ":test_service",
        "//transport/verbs",
    ],
)

flit_vm_test(
    name = "two_guests_test",
    timeout = "long",
    srcs = ["two_guests_test.cc"],
    data = [":two_guests_server"],
    vm_options = [
        "--peer",
        "$(rootpath :two_guests_server)",
        "--loss",
        "3",
    ],
    deps = [
        ":conformance_outside",
        "//transport/verbs",
    ],
)

flit_test(
    name = "channel_test",
    srcs = ["channel_test.cc"],
    tags = ["threaded"],
    deps = [":support"],
)

flit_library(
    name = "status_is",
    testonly = True,
    hdrs = ["status_is.h"],
    deps = ["@flit_system//:gtest"],
)
