"""Scheduling of chains on threads and executors, with checkpoints and resumption."""
