load("//tools/bazel:defs.bzl", "flit_library", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_library(
    name = "seeds",
    hdrs = ["seeds.h"],
)

flit_library(
    name = "program_checks",
    hdrs = glob(["*.h"]),
    deps = [
        "//apps/harness",
        "@flit_system//:gtest",
    ],
)

flit_test(
    name = "parts_test",
    size = "medium",
    srcs = [
        "bench/doctor_test.cc",
        "bench/incast_test.cc",
        "bench/parts_test.cc",
        "cli/command_line_test.cc",
        "cli/text_test.cc",
        "harness/harness_test.cc",
    ],
    deps = [
        "//apps/bench:parts",
        "//apps/bench/floor",
        "//apps/cli:command_line",
        "//tests:effort",
    ],
)

flit_test(
    name = "programs_test",
    size = "medium",
    srcs = [
        "bench/keys_test.cc",
        "bench/load_test.cc",
        "bench/mesh_test.cc",
        "bench/metrics_test.cc",
        "bench/programs_test.cc",
    ],
    data = [
        "//apps/bench:flit-bench",
        "//apps/hello:hello-client",
        "//apps/hello:hello-server",
    ],
    # Both ends of a benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        "//rpc/http",
        ":program_checks",
        "//apps/bench:parts",
        "//apps/startup",
        "//tests/rpc:support",
    ],
)

flit_vm_test(
    name = "doctor_vm_test",
    srcs = ["bench/doctor_vm_test.cc"],
    vm_options = [
        "--nics",
        "virtio",
    ],
    deps = ["//apps/bench:parts"],
)

flit_vm_test(
    name = "xdp_vm_test",
    srcs = ["bench/xdp_vm_test.cc"],
    data = ["//apps/bench:flit-bench"],
    deps = [
        ":program_checks",
        "//tests/transport:few_drivers",
    ],
)

flit_vm_test(
    name = "verbs_vm_test",
    srcs = ["bench/verbs_vm_test.cc"],
    data = ["//apps/bench:flit-bench"],
    deps = ["//apps/harness"],
)

flit_test(
    name = "examples_test",
    srcs = ["examples_test.cc"],
    data = [
        "//apps/examples:example-blocks",
        "//apps/examples:example-epoll",
        "//apps/examples:example-proxy",
        "//apps/examples:example-replicas",
        "//apps/examples:example-shards",
    ],
    tags = ["threaded"],
    deps = [":program_checks"],
)

flit_test(
    name = "dissector_test",
    size = "medium",
    srcs = ["dissector_test.cc"],
    data = ["//tools:flit.lua"],
    deps = [
        ":program_checks",
        "//tests/process:namespaces",
        "//tests/rpc:support",
        "//tests/rpc/security:test_keys",
    ],
)
