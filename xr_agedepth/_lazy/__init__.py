"""Every Dask graph and every plan of chunks. The contributors' page explains the design."""
