load("//tools/bazel:defs.bzl", "flit_test")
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
