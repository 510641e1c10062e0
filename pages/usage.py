"""Usage: tokens, cost, latency, errors and fallbacks, over time and by who caused them."""

from agent_lib.ui import shell
from agent_lib.ui.usage.charts import show_chart
from agent_lib.ui.usage.scope import choose_scope, show_empty
from agent_lib.ui.usage.summary import show_summary
from agent_lib.ui.usage.tables import show_tables

scope = choose_scope()
report = shell.hookline().usage.report(
    scope.first, scope.last, agent=scope.agent, comparisons=scope.comparisons
)
if report.total.count:
    show_summary(report)
    show_chart(report)
    show_tables(report, scope)
else:
    show_empty(scope)
