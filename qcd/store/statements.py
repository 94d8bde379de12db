"""Runs statements, and gives their rows as records."""

import sqlite3
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import cache, cached_property
from typing import Any, TypeVar, cast

import msgspec
from sqlalchemy import Connection, Executable, Insert, Select, Table, TextualSelect, Update, bindparam
from sqlalchemy.dialects.sqlite.pysqlite import SQLiteDialect_pysqlite
from sqlalchemy.exc import DBAPIError

_Record = TypeVar("_Record")
_Statement = Select[*tuple[Any, ...]] | Insert | Update | TextualSelect
_Converters = list[tuple[str, Callable[[Any], Any]]]

_SQLITE = SQLiteDialect_pysqlite(paramstyle="named", dbapi=sqlite3)


class Prepared:
    """A statement that runs for every sheet, straight on SQLite's connection.

    SQLAlchemy writes its SQL and converts its values. Letting it also run the statement takes three times as long.
    """

    def __init__(self, statement: _Statement, columns: Sequence[str] | None = None) -> None:
        """`columns` are those that an insert or an update sets."""
        self._statement, self._columns = statement, columns

    def rows(self, connection: Connection, /, **parameters: object) -> Iterator[dict[str, Any]]:
        names, converters = self._result
        for values in self.run(connection, parameters)[1]:
            row = dict(zip(names, values, strict=True))
            for name, convert in converters:
                row[name] = convert(row[name])
            yield row

    def scalar(self, connection: Connection, /, **parameters: object) -> Any:
        """The first value of the first row, or None."""
        return next((next(iter(row.values())) for row in self.rows(connection, **parameters)), None)

    def run(self, connection: Connection, parameters: Mapping[str, object]) -> tuple[sqlite3.Cursor, list[Any]]:
        sql, constants, converters = self._compiled
        values = {**constants, **parameters}
        for name, convert in converters:
            values[name] = convert(values[name])
        try:
            cursor = cast(sqlite3.Connection, connection.connection.driver_connection).execute(sql, values)
            return cursor, cursor.fetchall()
        except sqlite3.Error as error:
            raise DBAPIError.instance(sql, None, error, sqlite3.Error) from error

    @cached_property
    def _compiled(self) -> tuple[str, dict[str, object], _Converters]:
        compiled = self._statement.compile(dialect=_SQLITE, column_keys=self._columns)
        binds = {name: bind for bind, name in compiled.bind_names.items()}
        constants = {name: bind.value for name, bind in binds.items() if not bind.required}
        converters = [(name, bind.type.bind_processor(_SQLITE)) for name, bind in binds.items()]
        return str(compiled), constants, [(name, convert) for name, convert in converters if convert]

    @cached_property
    def _result(self) -> tuple[list[str], _Converters]:
        columns = self._statement.exported_columns.items()
        converters = [(str(name), column.type.result_processor(_SQLITE, None)) for name, column in columns]
        return [name for name, _ in converters], [(name, convert) for name, convert in converters if convert]


def rows(
    connection: Connection, kind: type[_Record], query: Executable | Prepared, /, **parameters: object
) -> list[_Record]:
    """As records, which take the columns that they name."""
    if isinstance(query, Prepared):
        return [msgspec.convert(row, kind) for row in query.rows(connection, **parameters)]
    result = connection.execute(query, parameters)
    names = list(map(str, result.keys()))
    return [msgspec.convert(dict(zip(names, row, strict=True)), kind) for row in result]


def first(
    connection: Connection, kind: type[_Record], query: Executable | Prepared, /, **parameters: object
) -> _Record | None:
    return next(iter(rows(connection, kind, query, **parameters)), None)


def insert(connection: Connection, table: Table, /, **values: object) -> int:
    """The new row's id."""
    return _insert(table, tuple(values), False).run(connection, values)[0].lastrowid or 0


def put(connection: Connection, table: Table, /, **values: object) -> int:
    """Inserts, in place of any row with the same key."""
    return _insert(table, tuple(values), True).run(connection, values)[0].lastrowid or 0


def update(connection: Connection, table: Table, key: int | str, /, **values: object) -> bool:
    """Whether there was such a row."""
    return _update(table, tuple(values)).run(connection, {"_key": key, **values})[0].rowcount > 0


@cache
def _insert(table: Table, columns: tuple[str, ...], replace: bool) -> Prepared:
    return Prepared(table.insert().prefix_with("OR REPLACE") if replace else table.insert(), columns)


@cache
def _update(table: Table, columns: tuple[str, ...]) -> Prepared:
    (key,) = table.primary_key
    return Prepared(table.update().where(key == bindparam("_key")), columns)
