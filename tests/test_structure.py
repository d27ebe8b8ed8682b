"""The layers, the kernel cache, and the private parts of libraries that are relied on."""

import ast
import os
import re
import shutil
import subprocess
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

import numba
import numpy as np
import pytest
import xarray as xr
from dask.task_spec import Task

import xr_agedepth as xa
from xr_agedepth._jit import leaf_kernel
from xr_agedepth.io.versions import close_handles

PACKAGE = Path(xa.__file__).parent
TREES = {path.relative_to(PACKAGE): ast.parse(path.read_bytes()) for path in PACKAGE.rglob("*.py")}
LAYERS = [
    *("_lazy", "_inputs", "_mcmc", "chronology", "reductions"),
    *(
        "io/table",
        "io/table/sources",
        "io/proxies",
        "io/dates",
        "io/saving",
        "io/formats",
        "io/opening",
    ),
    *("agemodels", "analysis", "inference", "plot", "tutorial"),
]


def imports(tree):
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def layer(path):
    return max(
        (k for k, name in enumerate(LAYERS) if f"{path}/".startswith(f"{name}/")), default=None
    )


def test_imports_point_down():
    upwards = [
        (str(path), name)
        for path, tree in TREES.items()
        for name in imports(tree)
        if name.startswith("xr_agedepth.") and ".chronology.scales" not in name
        if (own := layer(path.with_suffix("").as_posix())) is not None
        if (layer(name.removeprefix("xr_agedepth.").replace(".", "/")) or 0) > own
    ]
    assert not upwards


def test_only_the_lazy_layer_writes_tasks_or_makes_blocks():
    for path, tree in TREES.items():
        if path.parts[0] != "_lazy":
            assert not [
                name for name in imports(tree) if "task_spec" in name or "_lazy.tasks" in name
            ]
            assert not re.search(r"\.(map_blocks|rechunk|from_array)\(", ast.unparse(tree)), path


def test_what_is_imported_is_declared():
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text())["project"]
    declared = {re.split(r"[^\w-]", name)[0].lower() for name in project["dependencies"]}
    used = {name.split(".")[0] for tree in TREES.values() for name in imports(tree)}
    owners = packages_distributions()
    for name in used - set(sys.stdlib_module_names) - {"xr_agedepth"}:
        assert declared & {owner.lower().replace("_", "-") for owner in owners[name]}, name


def test_no_kernel_hands_an_array_to_both_python_and_other_kernels():
    def is_kernel(function):
        return any(ast.unparse(d).endswith("kernel") for d in function.decorator_list)

    functions = [
        (path, node)
        for path, tree in TREES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.FunctionDef)
    ]
    callers = {}
    for path, function in functions:
        for node in ast.walk(function):
            if isinstance(node, ast.Call) and isinstance(node.func, ast.Name):
                callers.setdefault((path.parent, node.func.id), set()).add(is_kernel(function))
    kernels = [(path, function) for path, function in functions if is_kernel(function)]
    assert kernels
    for path, kernel in kernels:
        if re.search("Floats|Ints|Bools|NDArray", ast.unparse(kernel.returns)):
            assert callers.get((path.parent, kernel.name)) != {True, False}, kernel.name


def test_a_kernel_is_compiled_again_when_one_in_another_folder_changes(tmp_path):
    package = tmp_path / "xr_agedepth"
    for folder in ("upper", "lower"):
        (package / folder).mkdir(parents=True)
    (package / "__init__.py").touch()
    shutil.copy(PACKAGE / "_jit.py", package)
    header = "from xr_agedepth._jit import kernel\n"
    (package / "upper" / "outer.py").write_text(
        f"{header}from xr_agedepth.lower import inner\n@kernel\ndef f(): return 2 * inner.g()\n"
    )
    call = "from xr_agedepth.upper.outer import f; print(f(), len(f.stats.cache_hits))"

    def run(value):
        (package / "lower" / "inner.py").write_text(f"{header}@kernel\ndef g(): return {value}\n")
        env = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", "-c", call]
        return subprocess.check_output(command, cwd=tmp_path, env=env, text=True).split()

    assert [run(1), run(1), run(21)] == [["2", "0"], ["2", "1"], ["42", "0"]]


def test_numba_still_compiles_leaf_kernels_without_its_runtime():
    @leaf_kernel
    def allocating():
        return np.empty(3).size

    with pytest.raises(numba.TypingError, match="empty"):
        allocating()


def test_dask_still_converts_old_graphs_to_tasks():
    from dask._task_spec import convert_legacy_graph

    task = convert_legacy_graph({"a": 1, "b": (abs, "a")})["b"]
    assert isinstance(task, Task) and task.dependencies == {"a"}


def test_xarray_still_keeps_open_files_where_they_are_looked_for(tmp_path):
    from xarray.backends.file_manager import FILE_CACHE

    path = (tmp_path / "a.nc").resolve()
    xr.Dataset({"x": ("t", [1])}).to_netcdf(path)
    with xr.open_dataset(path):
        assert any(str(path) in str(key) for key in FILE_CACHE)
        close_handles(path)
        assert not any(str(path) in str(key) for key in FILE_CACHE)
