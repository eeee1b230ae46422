"""Flit's version, and the header that gives it to programs."""

load(":defs.bzl", "flit_library")

VERSION = "0.1.0"

_HEADER = """#pragma once

namespace flit {

inline constexpr char kVersion[] = "%s";

}  // namespace flit"""

def version_library(name, **kwargs):
    native.genrule(
        name = name + "_header",
        outs = ["version.h"],
        cmd = "echo '%s' > $@" % (_HEADER % VERSION),
    )
    flit_library(name = name, hdrs = ["version.h"], **kwargs)
