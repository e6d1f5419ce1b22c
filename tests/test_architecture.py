"""Holds the source to the table of docs/architecture.md, and to the dependencies that it declares."""

import ast
import re
import sys
import tomllib
from graphlib import TopologicalSorter
from pathlib import Path

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src" / "slatelab"
FOUNDATION = ["settings", "files", "display", "errors"]  # below the table


def imports():
    """(file, module) for every import, those inside functions included."""
    for path in sorted(SOURCE.rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((path.relative_to(SOURCE), alias.name) for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ((path.relative_to(SOURCE), f"{node.module}.{alias.name}") for alias in node.names)


def rows():
    """Each package's row, from the top."""
    cells = re.findall(r"^\| (`.*?) \|", (ROOT / "docs" / "architecture.md").read_text(), re.MULTILINE)
    table = [re.findall(r"`(\w+)", cell) for cell in cells]
    layers = [["__main__"], *table, *([name] for name in FOUNDATION)]
    return {name: row for row, names in enumerate(layers) for name in names}


def test_the_table_lists_every_package():
    present = {path.relative_to(SOURCE).parts[0].removesuffix(".py") for path in SOURCE.rglob("*.py")}
    assert present - {"__init__"} == set(rows())


def test_imports_point_down_the_table():
    row, upward = rows(), []
    for file, module in imports():
        importer, (top, imported, *_) = file.parts[0].removesuffix(".py"), f"{module}.".split(".")
        # The package's own names, such as `slatelab.run`, lie just below the command line.
        below = row.get(imported, row["cli"] + 0.5) > row.get(importer, -1)
        if top == "slatelab" and imported != importer and not below:
            upward.append(f"{file} imports {module}")
    assert upward == []


def test_the_libraries_that_are_imported_are_those_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    libraries = {module.partition(".")[0] for _, module in imports()} - sys.stdlib_module_names - {"slatelab"}
    of_extras = {"distributed": "cluster", "gymnasium": "gym"} | dict.fromkeys(
        ("torch", "transformers", "sentence_transformers"), "llm"
    )
    assert {name.replace("sklearn", "scikit_learn") for name in libraries - set(of_extras)} == {
        re.match(r"[\w-]+", line)[0].replace("-", "_") for line in project["dependencies"]
    }
    assert all(
        name.replace("_", "-") in str(project["optional-dependencies"][extra])
        for name, extra in of_extras.items()
    )


def test_no_modules_import_each_other_in_a_cycle():
    def name(file):
        return ".".join(("slatelab", *file.with_suffix("").parts)).removesuffix(".__init__")

    needs = {name(path.relative_to(SOURCE)): set() for path in SOURCE.rglob("*.py")}
    for file, module in imports():
        needs[name(file)].add(module if module in needs else module.rpartition(".")[0])
    TopologicalSorter(needs).prepare()  # its error lists a cycle
