"""The kinds of file that hold a table: text, workbooks, NOAA, PANGAEA, LiPD and R."""
