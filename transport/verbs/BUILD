load("//tools/bazel:defs.bzl", "flit_library")

flit_library(
    name = "options",
    hdrs = ["verbs.h"],
    visibility = ["//apps/pm:__subpackages__"],
    deps = ["@flit_system//:absl"],
)

flit_library(
    name = "survey",
    srcs = [
        "choose.cc",
        "gid.cc",
        "query.cc",
        "survey.cc",
    ],
    hdrs = [
        "gid.h",
        "owned.h",
        "query.h",
        "survey.h",
    ],
    visibility = [
        "//apps:__subpackages__",
        "//transport:internal",
    ],
    deps = [
        ":options",
        "//transport",
        "@flit_system//:absl",
        "@flit_system//:ibverbs",
    ],
)

# What all queue pairs on a port share.
flit_library(
    name = "adapter",
    srcs = [
        "adapter.cc",
        "device.cc",
        "errands.cc",
        "handle_cache.cc",
        "registered_memory.cc",
        "watcher.cc",
    ],
    hdrs = [
        "adapter.h",
        "device.h",
        "errands.h",
        "handle_cache.h",
        "queue_address.h",
        "registered_memory.h",
        "watcher.h",
    ],
    visibility = ["//transport:internal"],
    deps = [
        ":survey",
        "//transport",
        "//base",
        "@flit_system//:absl",
        "@flit_system//:ibverbs",
    ],
)

flit_library(
    name = "datagrams",
    srcs = [
        "exchange.cc",
        "introduction.cc",
        "local_handles.cc",
        "queue_pair.cc",
        "rc_port.cc",
        "rc_queue.cc",
        "receive_buffers.cc",
        "receiver.cc",
        "sender.cc",
        "verbs_transport.cc",
    ],
    hdrs = [
        "exchange.h",
        "introduction.h",
        "local_handles.h",
        "queue_pair.h",
        "rc_port.h",
        "rc_queue.h",
        "receive_buffers.h",
        "receiver.h",
        "recent_map.h",
        "routing_header.h",
        "send_ledger.h",
        "sender.h",
        "verbs_transport.h",
    ],
    visibility = ["//transport:internal"],
    deps = [
        ":adapter",
        ":channel",
        ":survey",
        "//transport",
        "//transport/udp",
        "@flit_system//:absl",
        "@flit_system//:ibverbs",
    ],
)

# Reliable connections, for one-sided access.
flit_library(
    name = "channel",
    srcs = [
        "channel.cc",
        "channel_address.cc",
        "persistence_verbs.cc",
        "work_queue.cc",
    ],
    hdrs = [
        "channel.h",
        "channel_address.h",
        "persistence_verbs.h",
        "work.h",
        "work_queue.h",
    ],
    visibility = [
        "//apps/pm:__subpackages__",
        "//transport:internal",
    ],
    deps = [
        ":adapter",
        ":survey",
        "//transport",
        "@flit_system//:absl",
        "@flit_system//:ibverbs",
    ],
)

flit_library(
    name = "verbs",
    srcs = ["verbs.cc"],
    hdrs = ["verbs.h"],
    visibility = ["//visibility:public"],
    deps = [
        ":datagrams",
        "//transport",
        "@flit_system//:absl",
    ],
)
