"""The series-level model, which explains, completes and redraws given series."""
