load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library")

# Ethernet, ARP, IPv4 and UDP, and what else needs nothing of DPDK.
flit_library(
    name = "net",
    srcs = [
        "frame.cc",
        "host_setup.cc",
        "interrupt_watch.cc",
        "ipv4_network.cc",
        "neighbor_table.cc",
        "sole_use.cc",
    ],
    hdrs = [
        "frame.h",
        "host_setup.h",
        "interrupt_watch.h",
        "ipv4_network.h",
        "neighbor_table.h",
        "sole_use.h",
    ],
    visibility = ["//transport:internal"],
    deps = [
        "//transport",
        "//base",
        "@flit_system//:absl",
    ],
)

# Whatever includes DPDK's headers, which need its compiler flags.
flit_library(
    name = "ethdev",
    srcs = [
        "device.cc",
        "dma_memory.cc",
        "dpdk_transport.cc",
        "eal.cc",
        "eal_log.cc",
        "memif_guard.cc",
        "port.cc",
        "steering.cc",
        "tail_loans.cc",
        "transmitter.cc",
    ],
    hdrs = [
        "device.h",
        "dma_memory.h",
        "dpdk_transport.h",
        "eal.h",
        "eal_log.h",
        "frame_queue.h",
        "memif_guard.h",
        "port.h",
        "steering.h",
        "tail_loans.h",
        "transmitter.h",
    ],
    # For rte_dev_dma_map.
    copts = COPTS["dpdk"] + ["-DALLOW_EXPERIMENTAL_API"],
    deps = [
        ":net",
        "//transport",
        "@flit_system//:absl",
        "@flit_system//:dpdk",
    ],
)

flit_library(
    name = "dpdk",
    srcs = ["dpdk.cc"],
    hdrs = ["dpdk.h"],
    copts = COPTS["dpdk"],
    visibility = ["//visibility:public"],
    deps = [
        ":ethdev",
        "//transport",
        "@flit_system//:absl",
    ],
)
