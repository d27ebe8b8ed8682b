"""The one reader of tables: from text or cells to columns of numbers, with their labels."""
