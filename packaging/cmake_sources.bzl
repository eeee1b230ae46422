"""Writes what the BUILD files say about sources in the form that CMakeLists.txt reads."""

SourcesInfo = provider(fields = {
    "files": "The .cc files of this target, or of the genrule that joins them.",
    "units": "A depset of (name, code generation flags, paths), for it and for all that it needs.",
})

def _sources(target, ctx):
    files = []
    for source in getattr(ctx.rule.attr, "srcs", []):
        files += source[SourcesInfo].files if SourcesInfo in source else source.files.to_list()
    files = [file for file in files if file.extension == "cc"]
    flags = [flag for flag in getattr(ctx.rule.attr, "copts", []) if flag.startswith("-f") and "pch" not in flag]
    name = "%s_%s" % (target.label.package.replace("/", "_"), target.label.name.replace("-", "_"))
    own = [(name, tuple(flags), tuple([file.short_path for file in files]))] if files else []
    below = [dep[SourcesInfo].units for dep in getattr(ctx.rule.attr, "deps", [])]
    return [SourcesInfo(files = files, units = depset(own, transitive = below))]

sources = aspect(implementation = _sources, attr_aspects = ["deps", "srcs"], apply_to_generating_rules = True)

def units_of(targets):
    return depset(transitive = [target[SourcesInfo].units for target in targets]).to_list()

def declare_sources(component, units):
    return "".join([
        '_flit_sources(%s %s "%s"\n  %s)\n' % (component, name, ";".join(flags), "\n  ".join(paths))
        for name, flags, paths in sorted(units)
    ])
