"""The templates, which escape every value, and the summary that a notebook shows."""

from functools import cache

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from ...tools.tables.names import counted
from ..printable import printable
from ..result import Result
from ..wording import amount, effect_format, figure, money
from .headline import headline
from .privacy import Disclosure


def render(template: str, **values: object) -> str:
    # Half of a surrogate pair cannot be written as UTF-8.
    return printable(templates().get_template(template).render(values)).encode(errors="replace").decode()


def notebook_summary(result: Result) -> str:
    findings = Disclosure.of(result.run, result.findings).findings
    return render("notebook.html", headline=headline(result, findings), findings=findings)


@cache
def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader(str(__package__)),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "figure": figure,
        "signed": lambda value: figure(value, signed=True),
        "amount": amount,
        "money": money,
        "breakable": lambda name: Markup("_<wbr>").join(name.split("_")),
        "counted": counted,
        "effect_format": effect_format,
        "thousands": "{:,}".format,
        "percent": lambda share: "<1%" if 0 < share < 0.005 else f"{share:.0%}",
    }
    return environment
