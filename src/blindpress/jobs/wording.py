"""Counts and times, as messages give them."""

from datetime import datetime


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def moment(ns: int) -> str:
    """In local time, and rounded up, so that it can be given back to --as-of."""
    return datetime.fromtimestamp(-(-ns // 10**9)).isoformat()
