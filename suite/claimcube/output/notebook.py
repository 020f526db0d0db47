"""What the Python API returns: results that show themselves as a table."""

from claimcube.output.documents import as_html
from claimcube.output.terminal import as_text
from claimcube.records.claim_result import ResultSet


class Results(ResultSet):
    def __repr__(self) -> str:
        return as_text(self)

    def _repr_html_(self) -> str:
        return as_html(self)
