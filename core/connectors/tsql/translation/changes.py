"""INSERT, UPDATE, DELETE and MERGE.

Each becomes one query with a row for each change: `act` is what to do, `rid` the row to do it to, and
`n1`, `n2` and so on the new values by column number. The table is then changed from that query.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from rerail.core.connectors.database import Table, UnsupportedSqlError
from rerail.core.connectors.tsql import types
from rerail.core.connectors.tsql.catalog import Column, StoredTable
from rerail.core.connectors.tsql.errors import CompileError
from rerail.core.connectors.tsql.syntax.statements import Action, Change, Execute, Output
from rerail.core.connectors.tsql.syntax.trees import Node, stored_expression
from rerail.core.connectors.tsql.translation import constraints, queries, sources
from rerail.core.connectors.tsql.translation.constraints import Check
from rerail.core.connectors.tsql.translation.conversion import storable
from rerail.core.connectors.tsql.translation.scope import (
    Field,
    From,
    Query,
    Relation,
    Scope,
    Source,
    Translation,
    goes_by,
    opened,
    projection,
)
from rerail.core.connectors.tsql.translation.values import Value, fail, null

STAGE = "staged_changes"
ROWVERSION = Value("unhex(lpad(hex(nextval('rowversion')), 16, '0'))", types.ROWVERSION)


@dataclass(slots=True)
class Plan:
    table: StoredTable
    writes: dict[str, Query]  # by verb; each gives the number of its rows
    stage: Query | None = None  # fills STAGE first, if the changes are read more than once
    follow_ups: list[Query | Check] = field(default_factory=list)
    outputs: list["Plan | tuple[Query, list[Field]]"] = field(default_factory=list)
    given_identity: bool = False


class _Planner:
    def __init__(self, scope: Scope, target: Source, verb: str) -> None:
        if target.table is None:
            raise UnsupportedSqlError(
                f"changing rows through {target.name}, which is not a plain selection from one table"
            )
        self.scope, self.translation = scope, scope.translation
        self.target, self.table, self.verb = target, target.table, verb
        self.inserted: set[str] = set()
        self.updated: set[str] = set()
        self.translation.catalog.check_loaded(self.table.name, writing=True)

    def columns(self, names: Sequence[str]) -> list[Column]:
        found = []
        for name in names:
            column = Scope(self.translation, [self.target]).column(None, name).origin
            if column is None or column.formula or column.type == types.ROWVERSION:
                raise CompileError(271, f'The column "{name}" cannot be modified because it is computed.')
            if column in found:
                raise CompileError(264, f"The column name '{name}' is specified more than once.")
            found.append(column)
        return found

    def insert_columns(self, action: Action) -> list[Column]:
        if action.columns or action.rows == [[]]:
            return self.columns(action.columns)
        origins = (each.value.origin for each in self.target.fields)
        return [
            each
            for each in origins
            if each and not (each.identity or each.formula or each.type == types.ROWVERSION)
        ]

    def default(self, column: Column) -> Value:
        return default_value(self.table, column, self.translation)

    def given(self, columns: Sequence[Column], nodes: Sequence[Node | None], scope: Scope) -> list[Value]:
        _check_width(columns, nodes)
        return [
            scope.value(node) if node else self.default(column)
            for column, node in zip(columns, nodes, strict=True)
        ]

    def assignments(self, action: Action, scope: Scope) -> dict[Column, Value]:
        if action.verb == "DELETE":
            return {}
        columns = self.insert_columns(action) if action.verb == "INSERT" else self.columns(action.columns)
        return dict(zip(columns, self.given(columns, action.rows[0], scope), strict=True))

    def new_values(
        self, verb: str, given: Mapping[Column, Value], rank: str = "row_number() OVER ()"
    ) -> dict[int, str]:
        """SQL for each column that the action sets. `rank` numbers the inserted rows."""
        values = dict(given)
        (self.inserted if verb == "INSERT" else self.updated).update(column.name for column in given)
        for column in self.table.stored if verb != "DELETE" else ():
            if column.identity and column in given and verb == "UPDATE":
                raise CompileError(8102, f"Cannot update identity column '{column.name}'.")
            if column.type == types.ROWVERSION:
                values[column] = ROWVERSION
            elif verb == "INSERT" and column.identity and column not in given:
                first = self.translation.variable("next_identity()").sql
                values[column] = Value(
                    f"({first}::HUGEINT + ({rank} - 1) * {column.identity[1]})", types.Type("numeric", 38)
                )
            elif verb == "INSERT" and column not in given:
                values[column] = self.default(column)
        return {column.id: checked(value, column, self.table, verb) for column, value in values.items()}

    def plan(
        self,
        new: Mapping[str, Mapping[int, str]],
        rows: str,
        carried: Sequence[Source],
        outputs: Sequence[Output],
    ) -> Plan:
        """`new` has the columns that each verb sets; `rows` is the query of the changes."""
        translation, table = self.translation, self.table
        staged = bool(outputs) or len(new) > 1
        plan = Plan(
            table,
            {},
            translation.finish(f"CREATE OR REPLACE TEMP TABLE {STAGE} AS {rows}") if staged else None,
        )
        for verb in sorted(new):  # DELETE, INSERT, UPDATE
            changes = f"(SELECT * FROM {STAGE} WHERE act = '{verb}')" if staged else f"({rows})"
            plan.writes[verb] = translation.finish(_write(verb, table, list(new[verb]), changes))
        plan.given_identity = bool(table.identity and table.identity.name in self.inserted)
        plan.follow_ups = list(self._follow_ups(set(new)))
        plan.outputs = [self._output(output, carried) for output in outputs]
        return plan

    def _follow_ups(self, verbs: set[str]) -> Iterator[Query | Check]:
        written = self.updated | self.inserted
        if "INSERT" in verbs:
            written |= {column.name for column in self.table.columns if not column.identity}
        if written or "INSERT" in verbs:
            yield from constraints.after_writing(self.table, written, self.verb, self.translation)
        if self.updated:
            yield from constraints.after_removing(self.table, self.updated, self.verb, self.translation)
        if "DELETE" in verbs:
            yield from constraints.after_removing(self.table, None, self.verb, self.translation)

    def _output(self, output: Output, carried: Sequence[Source]) -> Plan | tuple[Query, list[Field]]:
        alias = self.translation.alias()
        visible = [_moved(source, alias) for source in carried]
        for name, prefix, absent in (("inserted", "n", "DELETE"), ("deleted", "o", "INSERT")):
            if self.verb != absent:
                visible.append(
                    Source(
                        Table(None, name),
                        sources.table_fields(self.table, f"{alias}.{prefix}", self.translation),
                    )
                )
        visible.append(
            Source(Table(None, ""), [Field("$action", Value(f"{alias}.act", types.Type("nvarchar", 10)))])
        )
        rows = projection(
            queries.fields_of(output.columns, self.scope.inner(visible)), f"FROM {STAGE} {alias}"
        )
        if output.into is None:
            return self.translation.finish(rows.sql), rows.fields
        into = _Planner(self.scope, _target(output.into, self.scope).sources[0], "INSERT")
        return into.insert(into.insert_columns(Action("INSERT", output.into_columns)), rows)

    def insert(
        self, columns: Sequence[Column], rows: Relation | None, outputs: Sequence[Output] = ()
    ) -> Plan:
        source, values = opened(rows, self.translation) if rows else ("(SELECT 1)", [])
        _check_width(columns, values)
        new = self.new_values("INSERT", dict(zip(columns, values, strict=True)))
        listed = ", ".join(f"{sql} AS n{number}" for number, sql in new.items())
        return self.plan({"INSERT": new}, f"SELECT 'INSERT' AS act, {listed} FROM {source}", [], outputs)

    def old_values(self, target: Source) -> dict[int, str]:
        old = {each.value.origin.id: each.value.sql for each in target.fields if each.value.origin}
        if any(column.id not in old for column in self.table.stored):
            raise UnsupportedSqlError(f"MERGE or OUTPUT through {target.name}, which leaves out columns")
        return {column.id: old[column.id] for column in self.table.stored}


def default_value(table: StoredTable, column: Column, translation: Translation) -> Value:
    text = table.default(column)
    return Scope(translation, arguments={}).value(stored_expression(text)) if text else null(column.type)


def checked(value: Value, column: Column, table: StoredTable, verb: str) -> str:
    sql = storable(value, column, table).sql
    if column.nullable or value.literal is not None:
        return sql
    message = (
        f"Cannot insert the value NULL into column '{column.name}', table '{table.name}';"
        " column does not allow nulls."
    )
    return f"coalesce({sql}, {fail(515, f'{message} {verb} fails.')})"


def _check_width(columns: Sequence[object], values: Sequence[object]) -> None:
    if len(columns) != len(values):
        raise CompileError(213, "Column name or number of supplied values does not match table definition.")


def _write(verb: str, table: StoredTable, columns: Sequence[int], changes: str) -> str:
    if verb == "DELETE":
        return f"DELETE FROM {table.storage} WHERE rowid IN (SELECT rid FROM {changes})"
    if verb == "UPDATE":
        assigned = ", ".join(f"c{number} = x.n{number}" for number in columns)
        return f"UPDATE {table.storage} t SET {assigned} FROM {changes} x WHERE t.rowid = x.rid"
    names, values = (", ".join(f"{prefix}{number}" for number in columns) for prefix in "cn")
    return f"INSERT INTO {table.storage} ({names}) SELECT {values} FROM {changes}"


def _carry(carried: Sequence[Source]) -> list[str]:
    """Select-list items that take the sources' columns one query further out, where `_moved` finds them."""
    return list(
        {
            f"{each.value.sql} AS {each.value.sql.replace('.', '_')}": None
            for source in carried
            for each in source.fields
        }
    )


def _moved(source: Source, alias: str) -> Source:
    fields = [
        Field(each.name, replace(each.value, sql=f"{alias}.{each.value.sql.replace('.', '_')}"))
        for each in source.fields
    ]
    return replace(source, fields=fields)


def _target(name: Table, scope: Scope) -> From:
    return sources.named(name, replace(scope, with_rows=True))


def plan(change: Change, scope: Scope) -> Plan:
    scope = queries.with_common_tables(change.common_tables, scope)
    limit = f" LIMIT {queries.row_count(change.top, scope)}" if change.top else ""
    return {"INSERT": _insert, "MERGE": _merge}.get(change.verb, _update_or_delete)(change, scope, limit)


def insert_rows(name: Table, columns: Sequence[str], rows: Relation, scope: Scope) -> Plan:
    planner = _Planner(scope, _target(name, scope).sources[0], "INSERT")
    return planner.insert(planner.insert_columns(Action("INSERT", list(columns))), rows)


def _insert(change: Change, scope: Scope, limit: str) -> Plan:
    planner, action = _Planner(scope, _target(change.target, scope).sources[0], "INSERT"), change.actions[0]
    columns = planner.insert_columns(action)
    assert not isinstance(change.source, Execute)
    rows: Relation | None
    if change.source:
        rows = queries.query(change.source, scope)
    else:
        rows = (
            sources.rows_of([planner.given(columns, row, scope) for row in action.rows])
            if columns or action.rows[0]
            else None
        )
    if rows and limit:
        rows = replace(rows, sql=f"SELECT * FROM ({rows.sql}){limit}")
    return planner.insert(columns, rows, change.outputs)


def _find_target(name: Table, origin: From, scope: Scope) -> Source | None:
    """The target may be named by its alias in FROM, or by its table's name if that stands there once."""
    if by_alias := [source for source in origin.sources if goes_by(source, name)]:
        return by_alias[0]
    entry = scope.translation.find(name)
    same = [source for source in origin.sources if source.table and source.table == entry and source.direct]
    if len(same) > 1:
        raise CompileError(8154, f"The table '{name}' is ambiguous.")
    return same[0] if same else None


def _update_or_delete(change: Change, scope: Scope, limit: str) -> Plan:
    assert isinstance(change.source, Node)
    origin = sources.from_clause(change.source, replace(scope, with_rows=True))
    if not (origin and (target := _find_target(change.target, origin, scope))):
        own = _target(change.target, scope)
        target = own.sources[0]
        origin = From(f"{own.sql}, {origin.sql}", [target, *origin.sources]) if origin else own
    planner, rows = _Planner(scope, target, change.verb), scope.inner(origin.sources)
    new = planner.new_values(change.verb, planner.assignments(change.actions[0], rows))
    items, shown = [f"'{change.verb}' AS act", f"{target.row} AS rid"], new
    others = [source for source in origin.sources if source is not target]
    if change.outputs:
        old = planner.old_values(target)
        items += [f"{sql} AS o{number}" for number, sql in old.items()] + _carry(others)
        shown = old | new
    items += [f"{sql} AS n{number}" for number, sql in shown.items()]
    where = change.source.args.get("where")
    rest = f"WHERE {rows.condition(where.this) if where else 'true'}"
    if others:  # a row that a join repeats is changed once
        rest += f" AND {target.row} IS NOT NULL QUALIFY row_number() OVER (PARTITION BY {target.row}) = 1"
    return planner.plan(
        {change.verb: new},
        f"SELECT {', '.join(items)} FROM {origin.sql} {rest}{limit}",
        others,
        change.outputs,
    )


def _visible(action: Action, target: Source, others: Sequence[Source], scope: Scope) -> Scope:
    """A WHEN clause sees only the sides that have a row."""
    return scope.inner({"MATCHED": [target, *others], "NOT MATCHED": others}.get(action.when, [target]))


def _pairs(change: Change, own: From, scope: Scope) -> tuple[str, list[Source]]:
    """A query of target and source rows side by side, with the number of their WHEN clause as `branch`."""
    assert isinstance(change.source, Node) and change.on
    using, incoming = sources.from_clause(change.source, scope), scope.translation.alias()
    assert using is not None
    target, others = own.sources[0], [_moved(source, incoming) for source in using.sources]
    states = {
        "MATCHED": f"{incoming}.place IS NOT NULL AND {target.row} IS NOT NULL",
        "NOT MATCHED": f"{target.row} IS NULL",
        "NOT MATCHED BY SOURCE": f"{incoming}.place IS NULL",
    }
    whens = []
    for index, action in enumerate(change.actions):
        test = (
            _visible(action, target, others, scope).condition(action.condition)
            if action.condition
            else "true"
        )
        whens.append(f"WHEN {states[action.when]} AND {test} THEN {index}")
    items = [f"CASE {' '.join(whens)} END AS branch", f"{target.row} AS rid", f"{incoming}.place"]
    numbered = f"SELECT row_number() OVER () AS place, {', '.join(_carry(using.sources))} FROM {using.sql}"
    side = "FULL" if any(action.when.endswith("SOURCE") for action in change.actions) else "LEFT"
    join = f"{side} JOIN {own.sql} ON {scope.inner([target, *others]).condition(change.on)}"
    return (
        f"SELECT {', '.join(items + _carry([target, *others]))} FROM ({numbered}) {incoming} {join}",
        others,
    )


def _by_branch(choices: Iterable[str]) -> str:
    return f"CASE branch {' '.join(f'WHEN {index} THEN {sql}' for index, sql in enumerate(choices))} END"


def _merge(change: Change, scope: Scope, limit: str) -> Plan:
    own = _target(change.target, scope)
    target = replace(own.sources[0], name=Table(None, change.alias)) if change.alias else own.sources[0]
    planner, paired = _Planner(scope, target, "MERGE"), scope.translation.alias()
    pairs, others = _pairs(change, From(own.sql, [target]), scope)
    target, others = _moved(target, paired), [_moved(source, paired) for source in others]
    old, rank = planner.old_values(target), "row_number() OVER (PARTITION BY branch ORDER BY place)"
    new: dict[str, dict[int, str]] = {}
    after = []  # the row as each clause leaves it
    for action in change.actions:
        given = planner.assignments(action, _visible(action, target, others, scope))
        assigned = planner.new_values(action.verb, given, rank)
        new.setdefault(action.verb, {}).update(assigned)
        after.append(dict.fromkeys(old, "NULL") if action.verb == "DELETE" else old | assigned)
    items = [_by_branch(f"'{action.verb}'" for action in change.actions) + " AS act", "rid", *_carry(others)]
    for number, sql in old.items():
        items += [f"{sql} AS o{number}", f"{_by_branch(row[number] for row in after)} AS n{number}"]
    twice = fail(8672, "The MERGE statement attempted to UPDATE or DELETE the same row more than once.")
    rows = (
        f"SELECT {', '.join(items)} FROM ({pairs}) {paired} WHERE branch IS NOT NULL"
        f" QUALIFY CASE WHEN count(rid) OVER (PARTITION BY rid) > 1 THEN {twice} ELSE true END"
        f" ORDER BY place{limit}"
    )
    return planner.plan(new, rows, others, change.outputs)
