"""Finds, without running a file, the line where importing it would invoke an agent.

The search errs towards silence, since `tripwire` stops at run time whatever it misses.
"""

import ast
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from agent_lib.agents.loading.sources import Source, Sources
from agent_lib.records.errors import LoadError

MAIN_GUARD = 'if __name__ == "__main__":'

_RUNS = {
    f"{prefix}{verb}"
    for prefix in ("", "a")
    for verb in ("invoke", "stream", "batch", "stream_events")
}
_BUILDERS = {"create_agent", "create_deep_agent", "create_react_agent", "StateGraph"}
_KEEPS_GRAPH = {"compile", "with_config", "copy", "add_node", "add_edge", "add_conditional_edges"}
_GRAPH, _BUILDER = "graph", "builder"
# Calls followed, which bounds the search in files whose functions call each other a lot.
_BUDGET = 2000


def invoked_on_import(path: Path, line: int | None) -> LoadError:
    where = f"{path}, line {line}," if line else path
    return LoadError(
        f"{where} runs an agent while the file is being loaded, which would call "
        f"its model and tools. Move that code under `{MAIN_GUARD}`."
    )


def refuse_invocations(sources: Sources, module: str, attribute: str | None) -> None:
    _Search(sources, (module, attribute)).module(module)


@dataclass
class _Scope:
    source: Source
    parent: "_Scope | None" = None
    names: dict[str, object] = field(default_factory=dict)
    returned: object = None

    def get(self, name: str) -> object:
        if name in self.names:
            return self.names[name]
        return self.parent.get(name) if self.parent else None


@dataclass(frozen=True)
class _Function:
    node: ast.FunctionDef | ast.AsyncFunctionDef
    scope: _Scope


class _Search:
    """Follows the statements that an import executes, tracking which names hold a graph."""

    def __init__(self, sources: Sources, target: tuple[str, str | None]) -> None:
        self._sources = sources
        self._target = target
        self._modules: dict[str, _Scope] = {}
        self._calling: list[_Function] = []
        self._budget = _BUDGET

    def module(self, name: str) -> _Scope | None:
        if "." in name:
            self.module(name.rpartition(".")[0])
        if name not in self._modules and (source := self._sources.modules.get(name)):
            self._modules[name] = _Scope(source)
            self._block(source.tree.body, self._modules[name])
        return self._modules.get(name)

    def _block(self, body: Iterable[ast.AST], scope: _Scope, looping: bool = False) -> None:
        for node in body:
            match node:
                case ast.FunctionDef() | ast.AsyncFunctionDef():
                    scope.names[node.name] = None if node.decorator_list else _Function(node, scope)
                case ast.Import() | ast.ImportFrom():
                    self._import(node, scope)
                case ast.Assign(targets=[*targets]) | ast.AnnAssign(target=targets):
                    value = self._value(node.value, scope)
                    for target in targets if isinstance(targets, list) else [targets]:
                        if isinstance(target, ast.Name):
                            named = (scope.source.module, target.id) == self._target
                            known = _GRAPH if named and not scope.parent else None
                            scope.names[target.id] = value or known
                case ast.Return():
                    scope.returned = self._value(node.value, scope)
                case ast.If():
                    self._value(node.test, scope)
                    # A branch may never be taken. In a loop it is the body of a chat prompt,
                    # which would wait for input before the tripwire could stop it.
                    if looping:
                        self._block([*node.body, *node.orelse], scope, looping)
                case ast.ClassDef():
                    self._block(node.body, _Scope(scope.source, scope))
                case ast.ExceptHandler() | ast.match_case():
                    pass
                case ast.expr():
                    self._value(node, scope)
                case _:
                    inside = looping or isinstance(node, ast.While)
                    self._block(ast.iter_child_nodes(node), scope, inside)

    def _import(self, node: ast.Import | ast.ImportFrom, scope: _Scope) -> None:
        for alias in node.names:
            if isinstance(node, ast.Import):
                value: object = self.module(alias.name)
            elif home := self.module(base := scope.source.absolute(node)):
                if alias.name == "*":
                    scope.names |= home.names
                value = home.get(alias.name) or self.module(f"{base}.{alias.name}")
            else:
                value = _BUILDER if alias.name in _BUILDERS else self.module(f"{base}.{alias.name}")
            scope.names[alias.asname or alias.name] = value

    def _value(self, node: ast.AST | None, scope: _Scope) -> object:
        match node:
            case None | ast.Lambda() | ast.IfExp() | ast.BoolOp():
                return None
            case ast.Name():
                return scope.get(node.id)
            case ast.Await():
                return self._value(node.value, scope)
            case ast.Attribute():
                return _member(self._value(node.value, scope), node.attr)
            case ast.Call():
                return self._call(node, scope)
        for child in ast.iter_child_nodes(node):
            self._value(child, scope)
        return None

    def _call(self, node: ast.Call, scope: _Scope) -> object:
        arguments = [self._value(argument, scope) for argument in node.args]
        keywords = {k.arg or "": self._value(k.value, scope) for k in node.keywords}
        if isinstance(node.func, ast.Attribute):
            owner, method = self._value(node.func.value, scope), node.func.attr
            if owner == _GRAPH and method in _RUNS:
                raise invoked_on_import(scope.source.path, node.lineno)
            if owner == _GRAPH and method in _KEEPS_GRAPH:
                return _GRAPH
            if method in ("run", "run_until_complete") and arguments == [_GRAPH]:
                return _GRAPH
            callee = _member(owner, method)
        else:
            callee = self._value(node.func, scope)
        if isinstance(callee, _Function):
            return self._enter(callee, arguments, keywords, node, scope)
        return _GRAPH if callee == _BUILDER else None

    def _enter(
        self,
        function: _Function,
        arguments: list[object],
        keywords: dict[str, object],
        call: ast.Call,
        caller: _Scope,
    ) -> object:
        if not self._budget or any(function is entered for entered in self._calling):
            return None
        self._budget -= 1
        # Calling a generator function runs none of it.
        if any(isinstance(n, ast.Yield | ast.YieldFrom) for n in ast.walk(function.node)):
            return None
        signature = function.node.args
        names = [p.arg for p in (*signature.posonlyargs, *signature.args, *signature.kwonlyargs)]
        bound = dict.fromkeys(names) | dict(zip(names, arguments, strict=False)) | keywords
        scope = _Scope(function.scope.source, function.scope, bound)
        self._calling.append(function)
        try:
            self._block(function.node.body, scope)
        except LoadError:
            # The line to move is the top-level call, not the function's body.
            raise invoked_on_import(caller.source.path, call.lineno) from None
        self._calling.pop()
        return scope.returned


def _member(owner: object, name: str) -> object:
    if isinstance(owner, _Scope):
        return owner.get(name)
    return _BUILDER if name in _BUILDERS else None
