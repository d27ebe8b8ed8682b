"""What every sampler shares: chains, seeds, priors, diagnostics and progress."""
