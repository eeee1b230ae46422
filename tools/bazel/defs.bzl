"""The C++ rules that every BUILD file uses."""

load("@flit_system//:copts.bzl", "WARNINGS_ARE_ERRORS")
load(":join.bzl", "joined")

WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wnon-virtual-dtor",
    "-Woverloaded-virtual",
    "-Wimplicit-fallthrough",
    "-Wvla",
] + (["-Werror"] if WARNINGS_ARE_ERRORS else []) + [
    # Options structs are meant to be written with only the fields that matter.
    "-Wno-missing-field-initializers",
    # GCC 12 sees overlapping copies in std::string's operator+ where there are none.
    "-Wno-restrict",
    # Clang lacks that warning.
    "-Wno-unknown-warning-option",
]

def _by_precompiler(gcc, clang):
    return select({
        str(Label("//tools/bazel:precompile_for_gcc")): gcc,
        str(Label("//tools/bazel:precompile_for_clang")): clang,
        "//conditions:default": [],
    })

def _compiled_with(headers, name, srcs = [], copts = [], deps = [], **kwargs):
    if native.package_name().split("/")[0] == "tests":
        kwargs = dict({"testonly": True, "visibility": ["//tests:__subpackages__"]}, **kwargs)
    precompiled = [str(Label("//tools/bazel:" + headers))]
    if len(srcs) > 1:
        # GCC takes each part of a joined file for a header, where a private type would be a mistake.
        copts = copts + ["-Wno-subobject-linkage"]
    return dict(
        name = name,
        srcs = joined(name, srcs, kwargs.get("testonly", False)),
        copts = WARNINGS + copts + _by_precompiler(
            gcc = ["-include%s.h" % headers],
            clang = ["-include-pch", "$(BINDIR)/tools/bazel/%s.pch" % headers, "-Xclang", "-fno-validate-pch"],
        ),
        deps = deps + _by_precompiler(precompiled, precompiled),
        **kwargs
    )

def _test_cases(name, copts = [], **kwargs):
    # Optimising them takes longer than running them, which is mostly done in libraries.
    return _compiled_with("test_headers", name, copts = copts + ["-O0"], **kwargs)

def _library(**kwargs):
    prefix = "/".join(["flit", native.package_name()]).rstrip("/")
    native.cc_library(include_prefix = prefix, linkstatic = True, **kwargs)

def flit_library(name, **kwargs):
    """A library whose headers are included as "flit/<path in the repository>"."""
    _library(**_compiled_with("common_headers", name, **kwargs))

def flit_binary(name, **kwargs):
    """A program."""
    native.cc_binary(**_compiled_with("common_headers", name, **kwargs))

def flit_test(name, deps = [], size = "small", **kwargs):
    """A GoogleTest program. Tag it "threaded" to have it run under ThreadSanitizer too."""
    deps = deps + [Label("@flit_system//:gtest_main")]
    native.cc_test(size = size, linkstatic = True, **_test_cases(name, deps = deps, **kwargs))

def flit_test_library(name, **kwargs):
    """Test cases that several programs share."""
    _library(**_test_cases(name, **kwargs))

def flit_vm_program(name, deps = [], **kwargs):
    """A GoogleTest program that only flit_vm_test runs."""
    native.cc_binary(**_test_cases(name, deps = deps + [Label("@flit_system//:gtest_main")], **kwargs))
