"""Compiles a target's source files as one, since most of each file's time goes to the same headers.

So two files of a target cannot give one name to different private things. With
--define=flit_join=false each is compiled alone, as clang-tidy always sees it.
"""

# Messages and debuggers still name the real file and line.
_CONCATENATE = """awk 'FNR == 1 { print "#line 1 \\"" FILENAME "\\"" } 1' $(SRCS) >$@"""

def joined(name, srcs, testonly):
    """What a target of that name compiles in place of `srcs`."""
    headers = [file for file in srcs if file.endswith(".h")]
    sources = [file for file in srcs if file not in headers]
    if len(sources) < 2:
        return srcs
    output = name + ".joined.cc"
    native.genrule(
        name = name + ".join",
        testonly = testonly,
        srcs = sources,
        outs = [output],
        cmd = _CONCATENATE,
        tags = ["manual"],
        visibility = ["//visibility:private"],
    )
    return select({str(Label("//tools/bazel:file_by_file")): srcs, "//conditions:default": [output] + headers})
