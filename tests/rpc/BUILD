load("//tools/bazel:defs.bzl", "flit_binary", "flit_library", "flit_test", "flit_test_library")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_library(
    name = "support",
    srcs = glob(["*.cc"]),
    hdrs = glob(["*.h"]) + ["streams/watched.h"],
    deps = [
        "//rpc",
        "@flit_system//:gtest",
    ],
)

flit_test_library(
    name = "conformance_outside",
    srcs = [
        "conformance/conformance.cc",
        "conformance/outside.cc",
    ],
    hdrs = ["conformance/conformance.h"],
    deps = [":support"],
    alwayslink = True,
)

# The whole suite.
flit_test_library(
    name = "conformance",
    srcs = [
        "conformance/bulk.cc",
        "conformance/inside.cc",
        "conformance/streams.cc",
    ],
    deps = [":conformance_outside"],
    alwayslink = True,
)

flit_test(
    name = "conformance_test",
    size = "medium",
    srcs = ["conformance/conformance_test.cc"],
    deps = [
        ":conformance",
        "//tests/rpc/security:keyed_rig",
        "//tests/transport:memif_pair",
    ],
)

flit_binary(
    name = "two_guests_server",
    srcs = ["conformance/two_guests_server.cc"],
    deps = [
        ":support",
        "//transport/verbs",
    ],
)

flit_vm_test(
    name = "two_guests_test",
    timeout = "long",
    srcs = ["conformance/two_guests_test.cc"],
    data = [":two_guests_server"],
    vm_options = [
        "--peer",
        "$(rootpath :two_guests_server)",
        "--loss",
        "3",
    ],
    deps = [
        ":conformance_outside",
        "//tests/process:namespaces",
        "//transport/verbs",
    ],
)

# Single mechanisms.
flit_test(
    name = "parts_test",
    srcs = glob(["*/parts_test.cc"]),
    deps = [
        "//rpc:protocol",
        "//tests:hex",
    ],
)

# Scripted stories on the simulated network, one for each rule of the protocol.
flit_test(
    name = "stories_test",
    size = "medium",
    srcs = glob(
        ["%s/*_test.cc" % layer for layer in ("handshake", "link", "rdma", "server", "transfer")],
        exclude = ["*/parts_test.cc"],
    ) + ["runtime/overload_test.cc", "runtime/slips_test.cc"],
    deps = [
        "//tests/rpc/security:test_keys",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "streams_test",
    size = "medium",
    srcs = glob(["*/stories_test.cc"]) + [
        "streams/pressure_test.cc",
        "streams/sim_streams.h",
    ],
    deps = [
        "//tests/rpc/security:test_keys",
        "//tests/sim:support",
    ],
)

flit_test(
    name = "coroutine_test",
    srcs = ["runtime/coroutine_test.cc"],
    deps = ["//tests/sim:support"],
)

flit_test(
    name = "threads_test",
    size = "medium",
    srcs = [
        "api/channel_test.cc",
        "api/setup_test.cc",
        "api/threads_test.cc",
        "streams/threads_test.cc",
    ],
    tags = ["threaded"],
    deps = [":support"],
)

flit_test(
    name = "process_test",
    srcs = ["api/process_test.cc"],
    deps = [":support"],
)

flit_test(
    name = "allocation_test",
    srcs = ["memory/allocation_test.cc"],
    deps = [
        ":support",
        "//tests/rpc/security:test_keys",
        "//tests/transport:memif_pair",
    ],
)

flit_vm_test(
    name = "hugepage_limit_test",
    srcs = ["memory/hugepage_limit_test.cc"],
    deps = [":support"],
)
