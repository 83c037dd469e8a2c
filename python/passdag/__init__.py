"""A client of the `passdag` program.

`Service` talks to `passdag serve`. The modules `passdag.env` and `passdag.leap` each need the extra
of the same name, so importing this package imports neither.
"""

from passdag.program import PassdagError
from passdag.service import (
    Diagnostic,
    Handle,
    PassCrashed,
    Service,
    ServiceError,
    TimeLimitExceeded,
)

__all__ = [
    "Diagnostic",
    "Handle",
    "PassCrashed",
    "PassdagError",
    "Service",
    "ServiceError",
    "TimeLimitExceeded",
]
