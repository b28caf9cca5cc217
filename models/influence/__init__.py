"""Dynamic topic models and the direct influence assemble that joins them. Start at model.py."""
