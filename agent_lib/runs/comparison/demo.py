"""A comparison of scripted models for the built-in assistant. It needs no key."""

from agent_lib.records.comparisons import Contender, Fault, Plan, Retry

DEMO_PLAN = Plan(
    contenders=(
        Contender(("demo",), without="ModelFallbackMiddleware"),
        Contender(("demo", "demo-backup")),
        Contender(("demo", "demo-slow"), Retry(times=2, delay=0.3)),
        Contender(("demo-slow",)),
    ),
    prompts=(
        "Say: your order left the warehouse this morning and should reach you on Friday.",
        "Say: the meeting has moved to room four, on the second floor, at half past nine.",
        "My email is ada@example.com. What did you receive?",
        "Say: the report is ready, and three of its figures still need a second look.",
        "What is 17 * 23?",
        "Say: the train to Bergen leaves from platform two in about twenty minutes.",
    ),
    faults=(Fault("demo", "429", rate=0.5),),
    seed=1,
    at_once=4,
)
