import pandas as pd
import pytest

import xr_agedepth as xa


@pytest.fixture
def read(tmp_path):
    """Save text or columns to a file, and read its proxies."""

    def read(content, **options):
        text = content if isinstance(content, str) else pd.DataFrame(content).to_csv(index=False)
        (tmp_path / "table.csv").write_text(text, "utf-8")
        return xa.read_proxies(tmp_path / "table.csv", **options)

    return read
