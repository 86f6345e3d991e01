from recalc.models.audit import AuditFinding, AuditPartition, AuditRun, AuditSchedule
from recalc.models.dashboard import Dashboard
from recalc.models.derived import Derived, Edited
from recalc.models.inbox import Change, Expiry, Walk

__all__ = [
    "AuditFinding",
    "AuditPartition",
    "AuditRun",
    "AuditSchedule",
    "Change",
    "Dashboard",
    "Derived",
    "Edited",
    "Expiry",
    "Walk",
]
