load("//tools/bazel:defs.bzl", "flit_library", "flit_test")

genrule(
    name = "source",
    srcs = ["//apps/raft:core_sources"],
    outs = ["core_with_bugs.cc"],
    cmd = "$(location plant.py) $(SRCS) >$@",
    tools = ["plant.py"],
)

# It defines all that the real core does, so the linker takes nothing of that.
flit_library(
    name = "core",
    srcs = ["core_with_bugs.cc"],
    hdrs = ["planted_bug.h"],
    deps = ["//apps/raft:core"],
    alwayslink = True,
)

flit_test(
    name = "planted_test",
    size = "medium",
    srcs = ["planted_test.cc"],
    tags = ["unsanitized"],
    deps = [
        ":core",
        "//tests/raft:simulation",
    ],
)
