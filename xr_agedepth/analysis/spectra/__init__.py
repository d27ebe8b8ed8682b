"""Power spectra, and the red noise that they are judged against."""
