"""One HTML page that works offline. Each module here makes one part of its data, which the scripts in `assets` draw."""

from ppl_lda.report.page.documents import Limits
from ppl_lda.report.page.map import topic_map
from ppl_lda.report.page.panels import Finding
from ppl_lda.report.page.rendering import Extras, render

__all__ = ["Extras", "Finding", "Limits", "render", "topic_map"]
