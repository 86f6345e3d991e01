"""How much PostgreSQL has read, which tells a good plan from a bad one without a clock."""

from django.db import connection

_READ = "SELECT sum(seq_tup_read + idx_tup_fetch) FROM pg_stat_user_tables WHERE relname = ANY(%s)"


def rows_read(*tables: str) -> int:
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_stat_force_next_flush()")
        cursor.execute(_READ, [list(tables)])
        return int(cursor.fetchone()[0])
