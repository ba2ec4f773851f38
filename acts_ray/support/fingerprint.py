"""A hash of a user's function that an edit to the other functions of its file leaves alone."""

import ast
from pathlib import Path

from acts_ray.support import plugins
from acts_ray.support.hashing import digest

# With any of these, a function can reach another without naming it.
_DYNAMIC = frozenset(
    {"globals", "vars", "eval", "exec", "modules", "import_module", "inspect"}
    | {"__import__", "__globals__", "__file__", "f_globals"}
)
_HARMLESS_DECORATORS = frozenset({"method", "needs_thinking", "cache", "lru_cache"})  # any other may register it


def fingerprint(name: str, folder: Path) -> str:
    """Hash the parts of its module that `module:function` can reach, and all the other files that come with it."""
    module, _, function = name.partition(":")
    files = plugins.sources(name, folder)
    stem = module.replace(".", "/")
    own = files.pop(f"{stem}/__init__.py", None) or files.pop(f"{stem}.py", None) or plugins.installed_source(name)
    tree, others = ast.parse(own), [ast.parse(source) for source in files.values()]
    # Another of the files may import this one, and use any name in it.
    mentioned = {function}.union(*map(_names, others))
    is_dynamic = not _DYNAMIC.isdisjoint(mentioned | _names(tree))
    kept = tree.body if is_dynamic else _reached(tree.body, mentioned)
    return digest([ast.unparse(node) for node in (*kept, *others)], list(files))


def _reached(body: list[ast.stmt], wanted: set[str]) -> list[ast.stmt]:
    """Keep the statements that do more than define a name, and the definitions that those or `wanted` lead to."""
    statements = [part for statement in body for part in _split(statement)]
    while True:
        kept = [each for each in statements if (defined := _only_defines(each)) is None or defined in wanted]
        if (grown := wanted.union(*map(_names, kept))) == wanted:
            return kept
        wanted = grown


def _split(statement: ast.stmt) -> list[ast.stmt]:
    """Make one import of each imported name."""
    match statement:
        case ast.Import(names):
            return [ast.Import([alias]) for alias in names]
        case ast.ImportFrom(module, names, level):
            return [ast.ImportFrom(module, [alias], level) for alias in names]
    return [statement]


def _only_defines(statement: ast.stmt) -> str | None:
    """Give the name that a statement binds, if it has no other effect."""
    match statement:
        case ast.FunctionDef() | ast.AsyncFunctionDef():
            decorators = (ast.unparse(each).partition("(")[0].rpartition(".")[2] for each in statement.decorator_list)
            return statement.name if _HARMLESS_DECORATORS.issuperset(decorators) else None
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]) if alias.name != "*":
            return alias.asname or alias.name.partition(".")[0]
        case ast.Assign([ast.Name(name)], value) | ast.AnnAssign(ast.Name(name), _, ast.expr() as value):
            return None if any(isinstance(node, ast.Call) for node in ast.walk(value)) else name
        case ast.Expr(ast.Constant()):
            return "__doc__"
    return None


def _names(tree: ast.AST) -> set[str]:
    """Give every word that could name a definition. Annotations may be in quotes, so texts count too."""
    found: set[str] = set()
    for node in ast.walk(tree):
        match node:
            case ast.Name(name) | ast.Attribute(_, name) | ast.alias(name) | ast.Constant(str(name)):
                found.add(name)
    return found
