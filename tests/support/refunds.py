"""Rules for a team whose large refunds need two people."""

LARGE = {
    "name": "large",
    "tool": "refund",
    "when": "args.amount > 100",
    "policy": "ask",
    "reason": "Large refunds need two people.",
    "approvers": ["group:finance"],
    "quorum": 2,
    "self_approve": False,
}
HUGE = {
    "name": "huge",
    "tool": "refund",
    "when": "args.amount > 5000",
    "policy": "deny",
    "reason": "Use the bank.",
}
