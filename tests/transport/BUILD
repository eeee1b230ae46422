load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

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

flit_library(
    name = "contract",
    testonly = True,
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
        "//transport:lossy",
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
        "//transport",
        "//transport/dpdk",
        "//transport/udp",
    ],
)
