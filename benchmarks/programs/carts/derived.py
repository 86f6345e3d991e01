import recalc
from benchmarks.programs.carts.models import SUM, Cart, add_up
from benchmarks.programs.carts.settings import CONTESTANT

if CONTESTANT == "annotated":
    recalc.annotated(Cart, name="total", total=SUM)
else:

    @recalc.derived(Cart, fields=["total"], depends_on=["items__quantity", "items__product__price"])
    def total(cart: Cart) -> dict[str, object]:
        return {"total": add_up(cart)}
