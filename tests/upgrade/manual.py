"""Reads out of a release's README and docs/ the names and commands that users were shown."""

import ast
import re
from pathlib import Path

BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
SPAN = re.compile(r"`([^`]+)`")
DOTTED_NAME = re.compile(r"(?:config|orders|recalc)(?:\.\w+)+")
NAMES_FROM_MODULE = re.compile(r"((?:`\w+`(?:,| and)?\s)+)from\s`([\w.]+)`")  # `a` and `b` from `m`
SIBLING_MODULES = re.compile(r"`(\w+)\.\w+`((?:, `\.\w+`)+)")  # `orders.api`, `.admin`
COMMAND = re.compile(
    r"(?:\./run|manage\.py|(?<![\w/-])order-recalc"
    r"|^(?=recalc |demo |create_token |export_orders |up$))"
    r" ?(?P<words>(?:recalc )?[a-z_]+)(?P<rest>[^#&>\n]*)",
    re.MULTILINE,
)
OPTION = re.compile(r"(?<![\w-])--[a-z][a-z-]*")
# The commands whose options a page lists in a table.
COMMAND_OF_PAGE = {
    "api.md": "create_token",
    "audit.md": "recalc audit",
    "files.md": "import_orders",
}


class Manual:
    def __init__(self, source: Path):
        pages = source / "README.md", *sorted(source.glob("docs/*.md"))
        self.pages = {page.name: page.read_text() for page in pages}
        self.text = "\n".join(self.pages.values())
        self.prose = BLOCK.sub("", self.text)
        self.spans = SPAN.findall(self.prose)

    def code(self, *languages):
        return [code for language, code in BLOCK.findall(self.text) if language in languages]

    def dotted_names(self):
        """Those imported or used by the examples, and those in prose."""
        names = set(self.spans)
        for code in self.code("python"):
            for node in ast.walk(ast.parse(code)):
                if isinstance(node, ast.ImportFrom):
                    names |= {f"{node.module}.{alias.name}" for alias in node.names}
                elif isinstance(node, ast.Attribute):
                    names.add(ast.unparse(node))
        for listed, module in NAMES_FROM_MODULE.findall(self.prose):
            names |= {f"{module}.{name}" for name in SPAN.findall(listed)}
        for package, siblings in SIBLING_MODULES.findall(self.prose):
            names |= {package + name for name in SPAN.findall(siblings)}
        return set(filter(DOTTED_NAME.fullmatch, names))

    def commands(self):
        """{management command: the options shown for it}"""
        commands = {}
        for match in COMMAND.finditer(self._shell_text()):
            commands.setdefault(match["words"], set()).update(OPTION.findall(match["rest"]))
        for page, command in COMMAND_OF_PAGE.items():
            for row in re.findall(r"^\|.*", self.pages[page], re.MULTILINE):
                commands[command].update(OPTION.findall(row))
        return commands

    def celery_commands(self):
        return set(re.findall(r"celery -A config ([a-z]+)", self._shell_text()))

    def runnable_modules(self):
        return set(re.findall(r"python -m (benchmarks[\w.]*)", self._shell_text()))

    def default_settings(self):
        """{variable: default}, from the tables' rows that give a plain word or number."""
        row = r"^\| `((?:RECALC|ORDERS)_\w+)` \| `([\w:]+)` \|"
        return dict(re.findall(row, self.prose, re.MULTILINE))

    def _shell_text(self):
        return "\n".join([*self.code("sh", "console"), *self.spans])
