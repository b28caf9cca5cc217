"""The measurements behind docs/values.md."""
