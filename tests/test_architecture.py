"""The rules of docs/development/architecture.md, held against the source."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

PACKAGE = Path(__file__).parents[1] / "bayeslin"
# From the top down. Names on one line do not import each other.
LAYERS = [
    "cli",
    "lesson",
    "plots datasets families",
    "report",
    "comparison",
    "storage",
    "classifiers",
    "pymc_model",
    "latent generative",
    "inference",
    "likelihoods",
    "tables",
    "data",
    "formulas",
    "_util",
]
DEPTH = {name: depth for depth, names in enumerate(LAYERS) for name in names.split()}
# A public method, or a hook of pickle's, that must reach a layer above its class.
REACHES_UP = {
    ("_util/pickling.py", "storage"),
    ("classifiers/base.py", "storage"),
    ("comparison/results.py", "report"),
    ("comparison/sweep.py", "report"),
}
# Numba has no public way to keep two processes' cached functions apart, or to call one from C.
READS_PRIVATE = {
    "inference": {
        "inference/compiled.py: FunctionIdentity._unique_ids",
        "inference/compiled.py: z._getvalue",
    }
}
TREES = {
    path.relative_to(PACKAGE).as_posix(): ast.parse(path.read_text(encoding="utf-8"))
    for path in sorted(PACKAGE.rglob("*.py"))
    if not path.match("bayeslin/__*__.py")
}


def layer(file):
    return file.split("/")[0].removesuffix(".py")


def imported_layers(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and node.module == "bayeslin":
            yield from (alias.name for alias in node.names if alias.name in DEPTH)
        elif isinstance(node, ast.ImportFrom) and node.module.startswith("bayeslin."):
            yield node.module.split(".")[1]
        elif isinstance(node, ast.Call) and getattr(node.func, "id", "") == "import_module":
            name = ast.unparse(node.args[0]).strip("f'\"")
            if name.startswith("bayeslin."):
                yield from {name.split(".")[1]} & DEPTH.keys()


def nodes(kind, *layers):
    return [
        (file, node)
        for file, tree in TREES.items()
        if not layers or layer(file) in layers
        for node in ast.walk(tree)
        if isinstance(node, kind)
    ]


@pytest.mark.slow
def test_imports_point_down():
    upward = {
        (file, target)
        for file, tree in TREES.items()
        for target in imported_layers(tree)
        if target != layer(file) and DEPTH[target] <= DEPTH[layer(file)]
    }
    assert upward == REACHES_UP


@pytest.mark.parametrize("name", sorted(DEPTH))
def test_a_folder_has_no_circle_of_imports(name):
    """An import inside a function counts, and so does one for annotations alone."""
    imports = TopologicalSorter()
    for file, node in nodes(ast.ImportFrom, name):
        module = "bayeslin." + file.removesuffix(".py").replace("/", ".")
        imports.add(module, node.module, *(f"{node.module}.{alias.name}" for alias in node.names))
    assert list(imports.static_order())


def test_comparisons_and_reports_import_no_model():
    models = {"latent", "generative"}
    found = [
        file
        for file, tree in TREES.items()
        if layer(file) in ("comparison", "report") and models & set(imported_layers(tree))
    ]
    assert found == []


def test_comparisons_and_reports_do_not_probe():
    probes = [
        f"{file}: {ast.unparse(node)}"
        for file, node in nodes(ast.Call, "comparison", "report")
        if getattr(node.func, "id", "") == "hasattr"
    ]
    assert probes == []


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(DEPTH))
def test_no_file_reads_a_private_attribute_that_it_does_not_define(name):
    def is_private(attribute):
        # Python documents these as public: three of a named tuple, and one of `os`.
        public = ("_replace", "_asdict", "_fields", "_exit")
        return attribute[0] == "_" and attribute[-1] != "_" and attribute not in public

    def is_own(node):
        return ast.unparse(node.value) in ("self", "cls", "super()")

    found = nodes(ast.Attribute, name)
    own = {(file, node.attr) for file, node in found if is_own(node)}
    own |= {(file, node.name) for file, node in nodes(ast.FunctionDef, name)}
    foreign = {
        f"{file}: {ast.unparse(node)}"
        for file, node in found
        # The storage layer's job is the fields of stored objects.
        if is_private(node.attr) and (file, node.attr) not in own and name != "storage"
    }
    assert foreign == READS_PRIVATE.get(name, set())


def test_no_class_name_is_used_twice():
    names = Counter(node.name for _, node in nodes(ast.ClassDef) if node.name[0] != "_")
    assert [name for name, count in names.items() if count > 1] == []


def test_migrations_import_no_stored_class():
    """Every stored class reaches them through its pickling hooks, so that would close a circle."""
    for file in "storage/pickles.py", "storage/migrations.py", "storage/tags.py":
        assert set(imported_layers(TREES[file])) <= {"storage", "_util"}, file
