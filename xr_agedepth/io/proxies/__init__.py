"""From a table to the proxies of one record, each at its depths."""
