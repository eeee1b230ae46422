"""Flit's version, and the header that gives it to programs."""

load(":defs.bzl", "flit_library")

VERSION = "0.2.0"

def version_library(name, **kwargs):
    native.genrule(
        name = name + "_header",
        srcs = ["version.h.in"],
        outs = ["version.h"],
        cmd = "sed s/@FLIT_VERSION@/%s/ $< >$@" % VERSION,
    )
    flit_library(name = name, hdrs = ["version.h"], **kwargs)
