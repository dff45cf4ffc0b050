"""Series to arrays and back: checks, calendar, seasons and value rules. No torch."""
