"""How a comparison shows itself: as text, as plots and as a page."""

from bayeslin.agreement.findings import Findings


class Presented(Findings):
    def __repr__(self) -> str:
        return str(self.predictions)
