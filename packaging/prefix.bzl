"""Lays out what Flit installs: programs, headers, archives, and files for pkg-config and CMake."""

load("//tools/bazel:archives.bzl", "archives_of")
load("//tools/bazel:version.bzl", "VERSION")
load(":cmake_sources.bzl", "declare_sources", "sources", "units_of")

_ComponentInfo = provider(fields = {
    "archives": "Bazel's own archives that it holds, or that what it requires does.",
    "cmake": "The line that declares it to CMake.",
    "cmake_sources": "The lines that give CMake its sources.",
    "units": "Its sources, and those of what it requires.",
    "files": "What it installs, by path within the prefix.",
})

_PKG_CONFIG = """prefix=${{pcfiledir}}/../..

Name: {name}
Description: {description}
Version: {version}
Requires: {requires}
Cflags: -I${{prefix}}/{include}
Libs: -L${{prefix}}/lib {link} -pthread
"""

def _module_of(component):
    name = component.label.name
    return name if name == "flit" else "flit-" + name

def _merge(ctx, archives, name):
    output = ctx.actions.declare_file(name)
    if ctx.attr.always_link:
        command = 'ld -r --whole-archive -o "$@"'
    else:
        command = '{ echo "create $1"; shift; printf "addlib %s\\n" "$@"; echo save; } | ar -DM'
    ctx.actions.run_shell(
        command = command,
        arguments = [output.path] + [archive.path for archive in archives],
        inputs = archives,
        outputs = [output],
        use_default_shell_env = True,
    )
    return output

def _headers_of(ctx):
    files = {}
    known = depset(transitive = [dep[CcInfo].compilation_context.headers for dep in ctx.attr.deps])
    for pattern in ctx.attr.headers:
        matches = [
            file
            for file in known.to_list()
            if pattern in (file.short_path, file.short_path.rpartition("/")[0] + "/*.h")
        ]
        if not matches:
            fail("its deps have no " + pattern, "headers")
        files.update({"include/flit/" + file.short_path: file for file in matches})
    return files

def _component(ctx):
    module = _module_of(ctx)
    below = {file: True for other in ctx.attr.requires for file in other[_ComponentInfo].archives}
    own = [file for file in archives_of(ctx.attr.deps) if file not in below]
    library = _merge(ctx, own, module + ".o" if ctx.attr.always_link else "lib%s.a" % module)
    description = ctx.actions.declare_file(module + ".pc")
    ctx.actions.write(description, _PKG_CONFIG.format(
        name = module,
        description = ctx.attr.description,
        version = VERSION,
        requires = ", ".join([_module_of(other) for other in ctx.attr.requires] + ctx.attr.modules),
        include = ctx.attr.include,
        link = "-l:" + library.basename if ctx.attr.always_link else "-l" + module,
    ))
    files = _headers_of(ctx)
    files["lib/" + library.basename] = library
    files["lib/pkgconfig/" + description.basename] = description
    cmake = '_flit_component(%s lib/%s %s "%s" "%s")\n' % (
        ctx.label.name,
        library.basename,
        ctx.attr.include,
        ";".join([other.label.name for other in ctx.attr.requires]),
        ";".join(ctx.attr.modules),
    )
    units_below = [unit for other in ctx.attr.requires for unit in other[_ComponentInfo].units]
    units = [unit for unit in units_of(ctx.attr.deps) if unit not in units_below]
    return [_ComponentInfo(
        archives = own + below.keys(),
        cmake = cmake,
        cmake_sources = declare_sources(ctx.label.name, units),
        files = files,
        units = units + units_below,
    )]

component = rule(
    implementation = _component,
    doc = "The library flit-NAME of pkg-config, and flit::NAME of CMake.",
    attrs = {
        "always_link": attr.bool(doc = "An object file instead, since nothing refers to its code."),
        "deps": attr.label_list(providers = [CcInfo], aspects = [sources]),
        "description": attr.string(mandatory = True),
        "headers": attr.string_list(doc = "Those of `deps` to install: paths, or DIRECTORY/*.h."),
        "include": attr.string(default = "include"),
        "modules": attr.string_list(doc = "What it needs of the system, by pkg-config's names."),
        "requires": attr.label_list(providers = [_ComponentInfo]),
    },
)

def _prefix(ctx):
    components = [component[_ComponentInfo] for component in ctx.attr.components]
    files = {"bin/" + file.basename: file for file in ctx.files.programs}
    for component in components:
        files.update(component.files)
    for target, directory in ctx.attr.data.items():
        files.update({"%s/%s" % (directory, file.basename): file for file in target.files.to_list()})
    for template in ctx.files.cmake_templates:
        output = ctx.actions.declare_file(template.basename[:-len(".in")])
        ctx.actions.expand_template(template = template, output = output, substitutions = {
            "@COMPONENTS@\n": "".join([component.cmake for component in components]),
            "@VERSION@": VERSION,
        })
        files["lib/cmake/flit/" + output.basename] = output

    prefix = ctx.actions.declare_directory(ctx.label.name)
    ctx.actions.run_shell(
        command = 'while (($# > 0)); do install -D "$1" "$2" || exit; shift 2; done',
        arguments = [word for path, file in files.items() for word in (file.path, prefix.path + "/" + path)],
        inputs = files.values(),
        outputs = [prefix],
        use_default_shell_env = True,
    )
    return [DefaultInfo(files = depset([prefix]))]

prefix = rule(
    implementation = _prefix,
    doc = "A directory with bin/, include/, lib/ and share/.",
    attrs = {
        "cmake_templates": attr.label_list(allow_files = [".in"]),
        "components": attr.label_list(providers = [_ComponentInfo], doc = "Each after those that it requires."),
        "data": attr.label_keyed_string_dict(allow_files = True, doc = "Files, and their directory."),
        "programs": attr.label_list(allow_files = True),
    },
)

def _cmake_components(ctx):
    text = "# Made from the BUILD files by `bazel run //packaging:update_components`. Do not edit.\n"
    text += "set(FLIT_VERSION %s)\n\n" % VERSION
    for component in ctx.attr.components:
        text += component[_ComponentInfo].cmake + component[_ComponentInfo].cmake_sources + "\n"
    text += declare_sources(ctx.attr.plugin.label.name, units_of([ctx.attr.plugin]))
    ctx.actions.write(ctx.outputs.out, text)

cmake_components = rule(
    implementation = _cmake_components,
    doc = "What CMakeLists.txt needs to build the components and the plugin from source.",
    attrs = {
        "components": attr.label_list(providers = [_ComponentInfo]),
        "out": attr.output(mandatory = True),
        "plugin": attr.label(aspects = [sources]),
    },
)
