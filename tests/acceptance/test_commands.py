"""Every command says in the same words that the database cannot serve it."""


def test_commands_name_the_remedy_for_a_database_that_is_not_set_up(make_stack):
    stack = make_stack(migrated=False)
    file = stack.directory / "orders.csv"
    file.write_text("reference,currency,quantity,unit_price\nA,EUR,1,10\n")

    for command in ["create_token", "shop"], ["import_orders", file], ["recalc", "flush"]:
        result = stack.manage(*command, check=False)
        assert result.returncode == 1
        assert "Run the migrate command first" in result.stderr
        assert "Traceback" not in result.stderr
