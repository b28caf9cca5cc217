"""Influence on values: measurements that move measurements."""
