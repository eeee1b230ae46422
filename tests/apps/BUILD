load("//tools/bazel:defs.bzl", "flit_library", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_test(
    name = "parts_test",
    srcs = ["parts_test.cc"],
    deps = [
        "//apps/bench:figures",
        "//apps/bench:workload",
        "//apps/bench/floor",
        "//apps/common:basics",
    ],
)

flit_test(
    name = "command_line_test",
    srcs = ["command_line_test.cc"],
    deps = [
        "//apps/common:basics",
        "//apps/common:command_line",
    ],
)

flit_test(
    name = "programs_test",
    size = "medium",
    srcs = ["programs_test.cc"],
    data = [
        "//apps/bench:flit-bench",
        "//apps/hello:hello-client",
        "//apps/hello:hello-server",
    ],
    # Both ends of a benchmark poll without pause.
    tags = ["cpu:2"],
    deps = [
        "//apps/bench:calls",
        "//apps/common:basics",
        "//rpc",
        "@flit_system//:absl",
    ],
)

flit_test(
    name = "load_test",
    size = "medium",
    srcs = ["load_test.cc"],
    data = ["//apps/bench:flit-bench"],
    tags = ["cpu:2"],
    deps = [
        ":program_checks",
        "//apps/bench:calls",
        "//rpc",
        "@flit_system//:json",
    ],
)

flit_test(
    name = "mesh_test",
    size = "medium",
    srcs = ["mesh_test.cc"],
    data = ["//apps/bench:flit-bench"],
    tags = ["cpu:2"],
    deps = [
        ":program_checks",
        "//apps/bench:calls",
        "//apps/bench/mesh",
        "//rpc",
    ],
)

flit_test(
    name = "incast_test",
    size = "medium",
    srcs = ["incast_test.cc"],
    deps = ["//apps/bench:incast"],
)

flit_test(
    name = "doctor_test",
    srcs = ["doctor_test.cc"],
    deps = ["//apps/bench/doctor"],
)

flit_vm_test(
    name = "doctor_vm_test",
    srcs = ["doctor_vm_test.cc"],
    vm_options = [
        "--nics",
        "virtio",
    ],
    deps = ["//apps/bench/doctor"],
)

flit_vm_test(
    name = "verbs_vm_test",
    srcs = ["verbs_vm_test.cc"],
    data = ["//apps/bench:flit-bench"],
    deps = [
        "//apps/common:basics",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "run_program",
    testonly = True,
    hdrs = ["run_program.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//apps/common:basics",
        "@flit_system//:gtest",
    ],
)

flit_library(
    name = "program_checks",
    testonly = True,
    hdrs = ["program_checks.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":run_program",
        "//apps/common:basics",
        "@flit_system//:gtest",
    ],
)

flit_library(
    name = "sync_faults",
    testonly = True,
    hdrs = ["sync_faults.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":program_checks",
        "//tests/process:namespaces",
    ],
)

flit_test(
    name = "examples_test",
    srcs = ["examples_test.cc"],
    data = [
        "//apps/examples:example-blocks",
        "//apps/examples:example-epoll",
        "//apps/examples:example-proxy",
        "//apps/examples:example-shards",
    ],
    tags = ["threaded"],
    deps = [":run_program"],
)

flit_test(
    name = "metrics_test",
    size = "medium",
    srcs = ["metrics_test.cc"],
    data = ["//apps/bench:flit-bench"],
    deps = [
        ":run_program",
        "//tests/rpc:support",
        "//transport/sim",
    ],
)

flit_test(
    name = "dissector_test",
    size = "medium",
    srcs = ["dissector_test.cc"],
    data = ["//tools:flit.lua"],
    deps = [
        ":run_program",
        "//tests/process:namespaces",
        "//tests/rpc:support",
        "//tests/rpc/security:test_keys",
    ],
)

flit_test(
    name = "keys_test",
    size = "medium",
    srcs = ["keys_test.cc"],
    data = [
        "//apps/bench:flit-bench",
        "//apps/erpc_echo:flit-erpc-echo",
    ],
    tags = ["cpu:2"],
    deps = [
        ":run_program",
        "//apps/common:key_flags",
    ],
)
