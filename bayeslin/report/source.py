"""The code in a report that repeats its result."""

from bayeslin._util.source import Writer
from bayeslin.comparison.findings import Findings
from bayeslin.inference.nuts import NUTS


def comparing_code(findings: Findings, reference: NUTS | None) -> str:
    """A comparison of the same methods on the same data, against another reference."""
    writer = Writer()
    call = findings.subject.call(writer, findings.records, refits=True)
    options = call.options | _options(findings, writer, reference)
    arguments = [*call.arguments, *(f"{name}={value}" for name, value in options.items())]
    return f"{findings.subject.preamble}bl.compare({', '.join(arguments)})"


def reproducing_code(findings: Findings, data_code: str | None) -> str:
    writer = Writer()
    call = findings.subject.call(writer, findings.records, findings.refits)
    options = call.options | _options(findings, writer, findings.sampling.as_given())
    undefined = [name for name in call.needed if name not in (data_code or "")] + writer.missing
    arguments = "".join(f"    {name}={value},\n" for name, value in options.items())
    function = "compare" if findings.refits else "check"
    result = f"result = bl.{function}(\n    {', '.join(call.arguments)},\n{arguments})"
    blocks = [
        "\n".join([*writer.import_lines(), "import bayeslin as bl"]),
        (data_code or "").strip(),
        f"# First define {', '.join(undefined)}, as for this report." if undefined else "",
        "\n".join([*call.lines, result, 'result.to_html("report.html")']),
    ]
    return "\n\n".join(filter(None, blocks))


def _options(findings: Findings, writer: Writer, reference: NUTS | None) -> dict[str, str]:
    options = {} if reference is None else {"reference": writer.write(reference)}
    if tolerances := findings.tolerances.as_given():
        options["tolerances"] = writer.write(tolerances)
    if findings.threshold != 0.5:
        options["threshold"] = writer.write(findings.threshold)
    return options | {"random_state": str(findings.seed)}
