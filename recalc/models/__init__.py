from recalc.models.audit import AuditFinding, AuditPartition, AuditRun, AuditSchedule
from recalc.models.dashboard import Dashboard
from recalc.models.derived import Derived

__all__ = [
    "AuditFinding",
    "AuditPartition",
    "AuditRun",
    "AuditSchedule",
    "Dashboard",
    "Derived",
]
