load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library", "flit_test", "flit_test_library")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_library(
    name = "memif_pair",
    srcs = ["memif_pair.cc"],
    hdrs = ["memif_pair.h"],
    deps = ["//transport/dpdk"],
)

flit_library(
    name = "peer",
    srcs = ["peer.cc"],
    hdrs = ["peer.h"],
    deps = ["//transport"],
)

flit_test_library(
    name = "contract",
    srcs = ["contract.cc"],
    hdrs = ["contract.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":peer",
        "@flit_system//:gtest",
    ],
    alwayslink = True,
)

flit_test(
    name = "udp_test",
    srcs = [
        "names_test.cc",
        "parts_test.cc",
        "udp_test.cc",
    ],
    tags = ["threaded"],
    deps = [
        ":contract",
        "//transport/dpdk:net",
        "//transport/udp",
    ],
)

# Not tagged "threaded": ThreadSanitizer cannot see how DPDK's own libraries hand over an mbuf.
flit_test(
    name = "memif_test",
    srcs = ["memif_test.cc"],
    copts = COPTS["dpdk"],
    deps = [
        ":contract",
        ":memif_pair",
    ],
)

flit_test(
    name = "veth_test",
    srcs = ["veth_test.cc"],
    deps = [
        ":peer",
        "//tests/process:namespaces",
        "//tests/rpc:support",
        "//transport/dpdk",
        "//transport/udp",
    ],
)

flit_test_library(
    name = "real_pair",
    hdrs = ["real_pair.h"],
    deps = [
        "//tests/process:namespaces",
        "//tests/rpc:support",
        "//transport/udp",
    ],
)

flit_test(
    name = "paths_test",
    size = "medium",
    srcs = ["paths_test.cc"],
    deps = [
        ":real_pair",
        "//tests/rpc/security:test_keys",
    ],
)

flit_vm_test(
    name = "marking_test",
    srcs = ["marking_test.cc"],
    deps = [
        ":real_pair",
        "//transport/dpdk",
    ],
)

flit_test_library(
    name = "few_drivers",
    hdrs = ["few_drivers.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//tests/process:namespaces",
        "//transport/dpdk",
    ],
)

flit_test_library(
    name = "driver_suites",
    srcs = [
        "dpdk_pair.cc",
        "drivers_test.cc",
    ],
    hdrs = ["dpdk_pair.h"],
    copts = COPTS["dpdk"],
    visibility = ["//tests/transport:__subpackages__"],
    deps = [
        ":contract",
        "//tests/process:namespaces",
        "//tests/rpc:conformance",
        "//tests/rpc:support",
        "//transport/dpdk",
    ],
    alwayslink = True,
)

# Runs on af_packet.
flit_test(
    name = "drivers_test",
    size = "medium",
    srcs = ["real_drivers.cc"],
    copts = COPTS["dpdk"],
    deps = [
        ":driver_suites",
        ":few_drivers",
    ],
)

[flit_vm_test(
    name = driver + "_test",
    timeout = "long",
    program = ":drivers_test",
    vm_options = ["--env=FLIT_TEST_DRIVER=" + driver] + options,
) for driver, options in {
    "af_xdp": [],
    "e1000": ["--nics=e1000"],
    "tap": [],
    "virtio": ["--nics=virtio"],
}.items()]

flit_vm_test(
    name = "pci_setup_test",
    srcs = ["pci_setup_test.cc"],
    vm_options = [
        "--nics=virtio",
        "--nic-driver=none",
    ],
    deps = [":few_drivers"],
)
