"""What stands above a figure's code: the imports that it needs, and the package's plot style.

Students copy it, so it uses only public names, and writes the style out as plain values.
"""

import ast

from bayeslin.report.style import METHODS, class_look

_ALIASES = {
    "azb": "arviz_base",
    "azp": "arviz_plots",
    "plt": "matplotlib.pyplot",
    "np": "numpy",
    "pd": "pandas",
    "xr": "xarray",
}
_MEMBERS = {
    "scipy.special": {"expit", "log_expit", "ndtr", "softmax"},
    "scipy.stats": {"norm"},
    "sklearn.base": {"clone"},
    "sklearn.calibration": {"CalibratedClassifierCV"},
    "sklearn.gaussian_process.kernels": {"RBF"},
    "sklearn.model_selection": {"GridSearchCV"},
    "sklearn.neighbors": {"KNeighborsClassifier"},
    "sklearn.neural_network": {"MLPClassifier"},
    "sklearn.pipeline": {"make_pipeline"},
    "sklearn.svm": {"SVC"},
}
SETTINGS = """\
plt.rc("font", size=14)
plt.rc("axes", titlesize=16, labelsize=15)
plt.rc("axes.spines", top=False, right=False)
plt.rc("lines", linewidth=2.4, markersize=7)
plt.rc("legend", frameon=False)
plt.rc("figure.constrained_layout", use=True)"""


def preamble(code: str) -> str:
    """The lines that define each name here that `code` uses."""
    nodes = ast.walk(ast.parse(code))
    used = {"np", "plt", *(node.id for node in nodes if isinstance(node, ast.Name))}
    lines = [f"import {module} as {alias}" for alias, module in _ALIASES.items() if alias in used]
    for module, members in _MEMBERS.items():
        if names := sorted(members & used):
            lines.append(f"from {module} import {', '.join(names)}")
    lines += ["", "import bayeslin as bl", "", SETTINGS]
    methods = {name: look for name, look in METHODS.items() if f'"{name}"' in code}
    tables: dict[str, dict] = {
        "CLASS_POINTS": {k: class_look(k).points for k in (0, 1)},
        "CLASS_TINTS": {k: class_look(k).tint() for k in (0, 1)},
        "METHOD_LINES": {name: look.line for name, look in methods.items()},
        "METHOD_POINTS": {name: look.points for name, look in methods.items()},
    }
    for name, table in tables.items():
        if name in used:
            lines += [f"{name} = {{", *(f"    {k!r}: {v!r}," for k, v in table.items()), "}"]
    return "\n".join(lines).replace("'", '"') + "\n\n"
