"""The C++ rules that every BUILD file uses."""

WARNINGS = [
    "-Wall",
    "-Wextra",
    "-Wshadow",
    "-Wnon-virtual-dtor",
    "-Woverloaded-virtual",
    "-Wimplicit-fallthrough",
    "-Wvla",
    "-Werror",
    # Options structs are meant to be written with only the fields that matter.
    "-Wno-missing-field-initializers",
    # GCC 12 sees overlapping copies in std::string's operator+ where there are none.
    "-Wno-restrict",
]

def _if_precompiling(items):
    return select({str(Label("//tools/bazel:precompile")): items, "//conditions:default": []})

def _compiled_with(headers, copts, deps):
    return {
        "copts": WARNINGS + copts + _if_precompiling(["-include" + headers + ".h"]),
        "deps": deps + _if_precompiling([str(Label("//tools/bazel:" + headers))]),
    }

def flit_library(name, copts = [], deps = [], **kwargs):
    """A library whose headers are included as "flit/<path in the repository>"."""
    kwargs.update(_compiled_with("common_headers", copts, deps))
    native.cc_library(
        name = name,
        include_prefix = "/".join(["flit", native.package_name()]).rstrip("/"),
        linkstatic = True,
        **kwargs
    )

def flit_binary(name, copts = [], deps = [], **kwargs):
    """A program."""
    kwargs.update(_compiled_with("common_headers", copts, deps))
    native.cc_binary(name = name, **kwargs)

def flit_test(name, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program. Tag it "threaded" to have it run under ThreadSanitizer too."""
    kwargs.update(_compiled_with("test_headers", copts, deps + [Label("@flit_system//:gtest_main")]))
    native.cc_test(name = name, size = size, linkstatic = True, **kwargs)
