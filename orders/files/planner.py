"""Decides what an import does with each order. Nothing is written here."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from orders.errors import InvalidEditError
from orders.files import figures
from orders.files.differences import Difference, reconcile
from orders.files.drafts import Draft
from orders.files.keys import ids_by_key
from orders.files.layouts import Layout
from orders.files.options import Options
from orders.files.problems import Problems
from orders.models import Status
from orders.pricing.rates import Rates
from orders.pricing.values import OrderInput
from orders.queries.read import Lines, OrderRecord, ids_by_reference, read_whole_orders
from orders.totals.job import totals_job
from orders.totals.loading import load_rates
from recalc import PermanentError, State


@dataclass(slots=True)
class Step:
    draft: Draft
    # These two are of the order that is already there.
    order_id: int | None = None
    generation: int | None = None
    edit: Difference | None = None
    # The status to freeze the order in, if any, and what to freeze it with.
    closing: str = ""
    outcome: figures.Totals | PermanentError | None = None
    # Our totals, if the order is there already and they are current.
    current: figures.Totals | None = None
    # How our totals differ from the file's: empty if they match, `None` if not compared.
    mismatch: str | None = None

    @property
    def writes(self) -> bool:
        return self.order_id is None or bool(self.edit or self.closing)


@dataclass
class Planner:
    layout: Layout
    options: Options
    stated: Collection[str]
    problems: Problems

    def plan(self, drafts: list[Draft], *, saving: bool) -> list[Step]:
        """A remote provider is paid, so it is asked only when `saving`, and only to freeze."""
        steps = sorted(self._match(drafts), key=lambda step: step.draft.row)
        for step in steps:
            if step.order_id is None:
                step.closing = self._wanted_status(step.draft)
        priced = [step for step in steps if step.closing or step.draft.figures]
        orders = [figures.pricing_input(step.draft) for step in priced]
        rates = load_rates(orders) if orders else Rates()
        for step, order in zip(priced, orders, strict=True):
            self._price(step, order, rates, saving=saving)
        return steps

    def _match(self, drafts: list[Draft]) -> Iterator[Step]:
        references = ids_by_reference([d.fields["reference"] for d in drafts if not d.key])
        keys = ids_by_key([draft.key for draft in drafts if draft.key])
        known: dict[int, Draft] = {}
        for draft in drafts:
            found = keys.get(draft.key) if draft.key else references.get(draft.fields["reference"])
            if found is None:
                yield Step(draft)
            elif known.setdefault(found, draft) is not draft:
                self._refuse(draft, f"is the same order as {known[found].name}.")
        for stored, lines in read_whole_orders(known):
            draft = known.pop(stored.id)
            try:
                yield self._against(draft, stored, lines)
            except InvalidEditError as error:
                self._refuse(draft, f"is already there, and cannot take the file's values. {error}")
        yield from map(Step, known.values())  # deleted a moment ago

    def _against(self, draft: Draft, stored: OrderRecord, lines: Lines) -> Step:
        step = Step(draft, stored.id, stored.generation)
        step.edit = reconcile(draft, stored, lines, self.stated)
        changes = [step.edit.describe()] if step.edit else []
        if draft.status not in {"", stored.status}:
            changes.append("status")
        if stored.status == Status.OPEN:
            step.closing = self._wanted_status(draft)
        if changes:
            differs = f"differs from the file ({', '.join(changes)})"
            if stored.status != Status.OPEN:
                self._refuse(draft, f"{differs}, but is {stored.status} and cannot be changed.")
            elif not self.options.update:
                self._refuse(draft, f"is already there and {differs}. Use --update to change it.")
        elif stored.state == State.CURRENT and not step.closing:
            step.current = stored.totals._asdict()
        return step

    def _wanted_status(self, draft: Draft) -> str:
        confirming = self.options.confirm and "total" in draft.figures
        return draft.status or (Status.CONFIRMED.value if confirming else "")

    def _price(self, step: Step, order: OrderInput, rates: Rates, *, saving: bool) -> None:
        draft = step.draft
        if draft.status and draft.tax_by_rate and step.order_id is None:
            self._restore(step, order, rates)
            return
        if not step.current and totals_job.remote and not (saving and step.closing):
            return
        step.outcome = step.current or _compute(order, rates)
        fault = self._compare(draft, step.outcome, order, rates)
        if draft.figures:
            step.mismatch = fault
        if fault and step.closing == Status.CONFIRMED:
            step.closing = ""
            if draft.status:
                self._refuse(draft, f"cannot be confirmed: {fault}")

    def _restore(self, step: Step, order: OrderInput, rates: Rates) -> None:
        draft = step.draft
        step.outcome = figures.as_frozen(draft, order)
        if step.outcome is None:
            fault = "its totals do not follow from its lines. Empty them to have it priced afresh."
            self._refuse(draft, f"is {draft.status}, but {fault}")
        elif not totals_job.remote and not isinstance(ours := _compute(order, rates), Exception):
            fault = self._compare(draft, ours, order, rates)
            step.mismatch = (
                fault and f"{fault} It is {draft.status}, so it keeps the file's totals."
            )

    def _compare(
        self, draft: Draft, ours: figures.Totals | PermanentError, order: OrderInput, rates: Rates
    ) -> str:
        if isinstance(ours, PermanentError):
            return f"it has no totals here. {ours}"
        shopify = self.layout.shopify
        if found := figures.differences(draft, ours, shopify=shopify):
            return (
                f"{'; '.join(found)}.{figures.rounding_note(draft, order, rates, shopify=shopify)}"
            )
        return ""

    def _refuse(self, draft: Draft, reason: str) -> None:
        self.problems.add(draft.row, self.layout.title("reference"), f"Order {draft.name} {reason}")


def _compute(order: OrderInput, rates: Rates) -> figures.Totals | PermanentError:
    try:
        return totals_job.compute((order, rates))
    except PermanentError as error:
        return error
