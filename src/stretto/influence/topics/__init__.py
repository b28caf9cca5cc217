"""Influence between hidden topics: the search, the draws, and what is made of them."""
