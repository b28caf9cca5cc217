"""The measurements behind docs/rates.md."""
