"""What every kind of fit has: diagnostics, a verdict, checks, scores and storage."""
