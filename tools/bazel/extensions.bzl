"""The Bzlmod counterpart of WORKSPACE."""

load(":system.bzl", "flit_system_repository")

def _system(_ctx):
    flit_system_repository(name = "flit_system")

system = module_extension(implementation = _system)
