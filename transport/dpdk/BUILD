load("@flit_system//:copts.bzl", "COPTS")
load("//tools/bazel:defs.bzl", "flit_library")

NET = "frame host_setup interrupt_watch ipv4_network neighbor_table kernel/pci_nic sole_use".split(" ")

flit_library(
    name = "dpdk",
    srcs = glob(["*.cc", "kernel/*.cc"], exclude = [unit + ".cc" for unit in NET]),
    hdrs = glob(["*.h", "kernel/*.h"], exclude = [unit + ".h" for unit in NET]),
    copts = COPTS["dpdk"] + ["-DALLOW_EXPERIMENTAL_API"],  # For rte_dev_dma_map.
    visibility = ["//visibility:public"],
    deps = [
        ":net",
        "@flit_system//:bpf",
        "@flit_system//:dpdk",
    ],
)

# Ethernet, ARP, IPv4 and UDP, and the other parts that include no header of DPDK.
flit_library(
    name = "net",
    srcs = [unit + ".cc" for unit in NET],
    hdrs = [unit + ".h" for unit in NET],
    visibility = [
        "//apps/bench:__pkg__",
        "//transport:internal",
    ],
    deps = ["//transport"],
)
