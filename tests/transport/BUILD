load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library", "flit_test", "flit_test_library")
load("//tools/bazel:vm.bzl", "flit_vm_test")

flit_library(
    name = "memif_pair",
    testonly = True,
    srcs = ["memif_pair.cc"],
    hdrs = ["memif_pair.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        "//transport/dpdk",
        "@flit_system//:absl",
    ],
)

flit_library(
    name = "peer",
    testonly = True,
    srcs = ["peer.cc"],
    hdrs = ["peer.h"],
    visibility = ["//tests:__subpackages__"],
    deps = ["//transport"],
)

flit_test_library(
    name = "contract",
    srcs = ["contract.cc"],
    hdrs = ["contract.h"],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":peer",
        "//transport",
        "@flit_system//:gtest",
    ],
    alwayslink = True,
)

flit_test(
    name = "parts_test",
    srcs = ["parts_test.cc"],
    tags = ["threaded"],
    deps = [
        "//transport",
        "//transport/dpdk:net",
        "//transport/udp",
    ],
)

flit_test(
    name = "udp_test",
    srcs = ["udp_test.cc"],
    tags = ["threaded"],
    deps = [
        ":contract",
        "//transport",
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
        "//transport",
        "//transport/dpdk",
        "@flit_system//:dpdk",
    ],
)

flit_test(
    name = "veth_test",
    srcs = ["veth_test.cc"],
    deps = [
        ":peer",
        "//tests/process:namespaces",
        "//tests/rpc:support",
        "//transport",
        "//transport/dpdk",
        "//transport/udp",
    ],
)

flit_library(
    name = "few_drivers",
    testonly = True,
    hdrs = ["few_drivers.h"],
    deps = [
        "//tests/process:namespaces",
        "@flit_system//:dpdk",
    ],
)

flit_library(
    name = "dpdk_pair",
    testonly = True,
    srcs = ["dpdk_pair.cc"],
    hdrs = ["dpdk_pair.h"],
    copts = COPTS["dpdk"],
    deps = [
        ":few_drivers",
        ":peer",
        "//tests/process:namespaces",
        "//transport",
        "//transport/dpdk",
        "@flit_system//:dpdk",
    ],
)

# Runs on af_packet.
flit_test(
    name = "drivers_test",
    size = "medium",
    srcs = ["drivers_test.cc"],
    copts = COPTS["dpdk"],
    deps = [
        ":contract",
        ":dpdk_pair",
        "//tests/rpc:conformance",
        "//tests/rpc:support",
        "@flit_system//:dpdk",
    ],
)

[flit_vm_test(
    name = driver + "_test",
    timeout = "long",
    program = ":drivers_test",
    vm_options = ["--env=FLIT_TEST_DRIVER=" + driver] + options,
) for driver, options in {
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
    deps = [
        ":few_drivers",
        "//tests/process:namespaces",
        "//transport/dpdk",
    ],
)
