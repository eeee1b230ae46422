"""A libFuzzer target. It links only under --config=fuzz, which uses Clang."""

load("//tools/bazel:defs.bzl", "flit_library")

def flit_fuzzer(name, runs, deps):
    """Builds NAME.cc. As a test, it tries `runs` inputs from a fixed seed."""

    # A library as well, so that the default compiler and the linter see the code.
    flit_library(
        name = name + "_code",
        srcs = [name + ".cc"],
        deps = deps,
        alwayslink = True,
    )
    native.cc_test(
        name = name,
        size = "medium",
        args = ["-seed=1", "-runs=%d" % runs, "-len_control=0", "-max_len=1024"],
        linkopts = ["-fsanitize=fuzzer"],
        linkstatic = True,
        tags = ["manual"],
        deps = [name + "_code"],
    )
