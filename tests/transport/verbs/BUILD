load("//tools/bazel:defs.bzl", "flit_library", "flit_test")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_vm_test(
    name = "contract_test",
    srcs = ["contract_test.cc"],
    # The contract sends datagrams of Ethernet's size. This gives an RDMA MTU of 4096.
    vm_options = [
        "--mtu",
        "4200",
    ],
    deps = [
        "//tests/transport:contract",
        "//transport/verbs:datagrams",
    ],
)

flit_vm_test(
    name = "conformance_test",
    timeout = "long",
    srcs = ["conformance_test.cc"],
    # An emulated processor pays by the packet, and the suite moves hundreds of megabytes.
    vm_options = [
        "--mtu",
        "4200",
    ],
    deps = [
        "//tests/rpc:conformance",
        "//tests/rpc/security:keyed_rig",
        "//transport/verbs",
    ],
)

flit_test(
    name = "parts_test",
    srcs = ["parts_test.cc"],
    deps = [
        "//transport/verbs:datagrams",
        "//transport/verbs:survey",
    ],
)

flit_library(
    name = "guest",
    testonly = True,
    hdrs = ["guest.h"],
    deps = [
        "//transport/verbs:datagrams",
        "@flit_system//:gtest",
    ],
)

flit_vm_test(
    name = "transport_test",
    srcs = ["transport_test.cc"],
    deps = [
        ":guest",
        "//tests/transport:peer",
        "//transport/udp",
        "//transport/verbs:datagrams",
    ],
)

flit_vm_test(
    name = "calls_test",
    srcs = ["calls_test.cc"],
    deps = [
        ":guest",
        "//tests/rpc:support",
    ],
)

flit_vm_test(
    name = "rdma_test",
    srcs = ["rdma_test.cc"],
    vm_options = [
        "--mtu",
        "4200",
    ],
    deps = [
        ":guest",
        "//tests/rpc:support",
    ],
)
