"""Decides what an import does with each order. Nothing is written here."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field

from orders.errors import InvalidEditError
from orders.files import figures
from orders.files.differences import Difference, reconcile
from orders.files.drafts import Draft
from orders.files.keys import ids_by_key
from orders.files.layouts import Layout
from orders.files.options import Options
from orders.files.problems import Problems
from orders.models import Status
from orders.pricing.errors import PricingError
from orders.pricing.rates import Rates
from orders.pricing.stated import stated_figures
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
    # The status to freeze the order in, if any.
    closing: str = ""
    # What pricing gives, if it was asked.
    outcome: figures.Totals | PermanentError | None = None
    # The totals of the order that is already there, if they are current.
    before: figures.Totals | None = None
    # The edit in words, for a preview.
    changes: list[str] = field(default_factory=list)
    # How our totals differ from the file's: empty if they match, `None` if not compared.
    mismatch: str | None = None

    @property
    def writes(self) -> bool:
        return self.order_id is None or bool(self.edit or self.closing)

    @property
    def total(self) -> int | None:
        return self.outcome["total"] if isinstance(self.outcome, Mapping) else None

    @property
    def failure(self) -> str:
        return str(self.outcome) if isinstance(self.outcome, PermanentError) else ""


@dataclass
class Planner:
    layout: Layout
    options: Options
    stated: Collection[str]
    problems: Problems
    # Otherwise only the orders that are frozen or compared are priced, which is quicker.
    previewing: bool = False

    def plan(self, drafts: list[Draft], *, saving: bool) -> list[Step]:
        """A remote provider is paid, so it is asked only when `saving`, and only to freeze."""
        steps = sorted(self._match(drafts), key=lambda step: step.draft.row)
        for step in steps:
            if step.order_id is None:
                step.closing = self._wanted_status(step.draft)
        priced = [step for step in steps if self.previewing or step.closing or step.draft.figures]
        orders = [figures.pricing_input(step.draft) for step in priced]
        rates = load_rates(orders) if orders else Rates()
        for step, order in zip(priced, orders, strict=True):
            self._price(step, order, rates, saving=saving)
            closed_by_file = step.order_id is not None and step.closing and step.draft.status
            if closed_by_file and not (step.edit or self.options.update):
                self._need_update(step.draft, "status")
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
        if stored.status == Status.OPEN:
            step.closing = self._wanted_status(draft)
            if step.edit and not self.options.update:
                self._need_update(draft, step.edit.describe())
        elif self.layout.shopify and not stored.fields["stated_tax"]:
            # It was frozen before files could state tax. Only its totals can be compared.
            step.edit = None
        elif step.edit or draft.status not in {"", stored.status}:
            changes = step.edit.describe() if step.edit else "status"
            frozen = f"is {stored.status} and cannot be changed"
            self._refuse(draft, f"differs from the file ({changes}), but {frozen}.")
        if stored.state == State.CURRENT:
            step.before = stored.totals._asdict()
        if self.previewing and step.edit:
            step.changes = step.edit.spell_out(stored.fields, lines)
        return step

    def _wanted_status(self, draft: Draft) -> str:
        confirming = self.options.confirm and "total" in draft.figures
        return draft.status or (Status.CONFIRMED.value if confirming else "")

    def _price(self, step: Step, order: OrderInput, rates: Rates, *, saving: bool) -> None:
        draft = step.draft
        if draft.status and draft.tax_by_rate and step.order_id is None:
            self._restore(step, order, rates)
            return
        step.outcome = (None if step.writes else step.before) or _compute(
            order, rates, remotely=saving and bool(step.closing)
        )
        fault = draft.fault
        if step.outcome is not None:
            fault = fault or self._compare(draft, step.outcome, order, rates)
            if draft.figures:
                step.mismatch = fault
        # An order that has no totals can be cancelled, but none is frozen with the wrong ones.
        if fault and step.closing and not (step.failure and step.closing == Status.CANCELLED):
            step.closing = ""
            if draft.status == Status.CONFIRMED:
                self._refuse(draft, f"cannot be confirmed: {fault}")
            elif draft.status:
                step.mismatch = f"{fault} It is cancelled in the file, but is left open."

    def _restore(self, step: Step, order: OrderInput, rates: Rates) -> None:
        draft = step.draft
        step.outcome = figures.as_frozen(draft, order)
        if step.outcome is None:
            fault = "its totals do not follow from its lines. Empty them to have it priced afresh."
            self._refuse(draft, f"is {draft.status}, but {fault}")
        elif isinstance(ours := _compute(order, rates, remotely=False), Mapping):
            fault = self._compare(draft, ours, order, rates)
            step.mismatch = (
                fault and f"{fault} It is {draft.status}, so it keeps the file's totals."
            )

    def _compare(
        self, draft: Draft, ours: figures.Totals | PermanentError, order: OrderInput, rates: Rates
    ) -> str:
        if isinstance(ours, PermanentError):
            return f"it has no totals here. {ours}"
        if found := figures.differences(draft, ours):
            return f"{'; '.join(found)}.{figures.rounding_note(draft, order, rates)}"
        return ""

    def _need_update(self, draft: Draft, changes: str) -> None:
        differs = f"is already there and differs from the file ({changes})"
        self._refuse(draft, f"{differs}. Use {self.options.name('update')} to change it.")

    def _refuse(self, draft: Draft, reason: str) -> None:
        self.problems.add(draft.row, self.layout.title("reference"), f"Order {draft.name} {reason}")


def _compute(
    order: OrderInput, rates: Rates, *, remotely: bool
) -> figures.Totals | PermanentError | None:
    """`None` if it would take a remote call, and that is not wanted."""
    try:
        if totals_job.remote and not remotely:
            return stated_figures(order, rates)
        return totals_job.compute((order, rates))
    except PricingError as error:
        return PermanentError(str(error), error.code, error.details)
    except PermanentError as error:
        return error
