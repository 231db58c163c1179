"""Lists the tables and runs a join, with the psycopg of the first argument."""
import datetime, decimal, importlib, sys

driver = importlib.import_module(sys.argv[1])
options = {"binary": True} if sys.argv[2] == "binary" else {}
join = sys.argv[4].replace("$1", "%s").replace("$2", "%s").replace("$3", "%s").replace("$4", "%s")
values = (decimal.Decimal("-0.051"), datetime.date(2002, 1, 1), 9007199254740994, "x' OR ''='")


def show(rows):
    for row in rows:
        print("|".join("∅" if value is None else str(value) for value in row))


with driver.connect(sys.argv[3]) as connection:
    cursor = connection.cursor(**options)
    cursor.execute("SELECT table_name FROM information_schema.tables WHERE table_schema = %s ORDER BY 1", ("public",))
    show(cursor)
    # After five times, psycopg 3 prepares it under a name.
    for _ in range(7):
        cursor.execute(join, values)
    rows = cursor.fetchall()
    show(rows)
    print(*(type(value).__name__ for value in rows[0]))

    sent = (
        True, 1.5, "a\\b'王", b"\x00\\\xff", [1, None, 3], datetime.timedelta(days=-2, seconds=3, microseconds=4), datetime.time(1, 2, 3, 4),
        datetime.datetime(2026, 1, 2, 3, 4, 5, 6), datetime.datetime(1850, 1, 2, 3, 4, 5, tzinfo=datetime.timezone.utc), 2**70, None,
    )
    cursor.execute("SELECT " + ", ".join(["%s"] * len(sent)), sent)
    got = tuple(bytes(value) if isinstance(value, memoryview) else value for value in cursor.fetchone())
    assert got == sent, got

    with connection.cursor("named") as named:
        named.execute("FROM range(%s)", (5,))
        assert (named.fetchmany(2), len(named.fetchall())) == ([(0,), (1,)], 3)
    try:
        cursor.execute("DELETE FROM patients")
    except driver.errors.ReadOnlySqlTransaction:
        connection.rollback()
        print("read-only")
