"""A regional synthesis of twelve simulated cores: shared signal, first mode and a cold event."""

import numpy as np

import xr_agedepth as xa

rng = np.random.default_rng(0)


def climate(age):
    """The truth: a slow cycle, and a cold event at 1400 BP."""
    return np.sin(2 * np.pi * age / 900) - 3 * np.exp(-0.5 * ((age - 1400) / 40) ** 2)


def simulated_site(seed, sign):
    model = xa.tutorial.core(
        iterations=int(rng.integers(200, 500)), seed=seed, knots=201, span=rng.uniform(1200, 3000)
    )
    values = sign * climate(model["true_age"].values) + rng.normal(0, 0.4, model.sizes["depth"])
    core = model[["age"]].assign(temperature_index=("depth", values))
    return core.agedepth.to_scale(str(rng.choice(["BP", "ka", "CE"])))


signs = {f"site {k}": -1 if k % 4 == 0 else 1 for k in range(12)}
cores = {name: simulated_site(seed, sign) for seed, (name, sign) in enumerate(signs.items())}
sites = xa.stack_sites(cores, np.arange(0, 2800, 10), scale="BP")

regional = sites.agedepth.composite(signs=signs).compute()
regional["signal"].agedepth.summary().agedepth.save("composite.nc")

modes = sites.agedepth.pca(modes=2).compute()
share = float(modes["variance_explained_true"].sel(mode=1).median())
print(f"The first mode explains about {share:.0%} of the variance.")

cold = regional["signal"].agedepth.peak((1100, 1700), kind="min").compute()
low, high = cold["age"].quantile([0.025, 0.975]).values
print(f"The coldest point lies between {low:.0f} and {high:.0f} BP; the truth is 1400.")

for name, result in {"composite": regional, "modes": modes, "cold_event": cold}.items():
    figure = np.ravel(result.agedepth.plot())[0].figure
    figure.suptitle("Twelve simulated cores")
    figure.savefig(f"{name}.png", dpi=150)
print("Wrote composite.nc, composite.png, modes.png and cold_event.png")
