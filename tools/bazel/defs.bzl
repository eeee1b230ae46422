"""The C++ rules that every BUILD file uses."""

_WARNINGS = [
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

def flit_library(name, copts = [], **kwargs):
    """A library whose headers are included as "flit/<path in the repository>"."""
    native.cc_library(
        name = name,
        copts = _WARNINGS + copts,
        include_prefix = "/".join(["flit", native.package_name()]).rstrip("/"),
        linkstatic = True,
        **kwargs
    )

def flit_binary(name, copts = [], **kwargs):
    """A program."""
    native.cc_binary(name = name, copts = _WARNINGS + copts, **kwargs)

def flit_test(name, copts = [], deps = [], size = "small", **kwargs):
    """A GoogleTest program. Tag it "threaded" to have it run under ThreadSanitizer too."""
    native.cc_test(
        name = name,
        size = size,
        copts = _WARNINGS + copts,
        linkstatic = True,
        deps = deps + [Label("@flit_system//:gtest_main")],
        **kwargs
    )
